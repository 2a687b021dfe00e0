"""What all the checks together find in some cases."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import Label
from casewatch.checks.contract import Check, Deviation, Findings

_NO_CHECKS = -20.0
_ATTRIBUTE_CHARACTERS = 4_000  # of a deviation, so that an alert with ten of them fits a Kafka record


@dataclass(frozen=True, slots=True)
class Assessment:
    traces: Traces
    checks: list[Check[Any]]
    findings: list[Findings]  # one for each of the checks
    margins: Floats  # [check, case]: how far its score lies above its threshold

    @classmethod
    def of(cls, traces: Traces, checks: list[Check[Any]], findings: list[Findings]) -> "Assessment":
        margins = [found.scores - check.threshold for check, found in zip(checks, findings, strict=True)]
        return cls(traces, checks, findings, np.array(margins).reshape(len(checks), len(traces)))

    @property
    def log_odds(self) -> Floats:
        """The strongest check decides."""
        return np.asarray(self.margins.max(axis=0, initial=_NO_CHECKS))

    @property
    def breaches(self) -> Bools:
        """The cases that go against what a user declared."""
        return np.asarray((self.margins[[check.binding for check in self.checks]] > 0).any(axis=0))

    @property
    def by_name(self) -> dict[str, Findings]:
        return {check.name: found for check, found in zip(self.checks, self.findings, strict=True)}

    @property
    def features(self) -> dict[str, Floats]:
        return {name: values for found in self.findings for name, values in found.features.items()}

    def explain(self, case: int, above: float) -> list[Deviation]:
        """By the checks with a margin above that, or else by the strongest that has words. Declared ones come first."""
        margins = self.margins[:, case].tolist()
        deviations: list[Deviation] = []
        for at in sorted(range(len(margins)), key=lambda at: -margins[at]):
            if deviations and margins[at] <= above:
                break
            check, told = self.checks[at], set(map(_fault, deviations))
            deviations += [
                structs.replace(found, check=check.name, attributes=attributes_at(self.traces, case, found.position))
                for found in self.findings[at].explain(case)
                if check.binding or _fault(found) not in told
            ]
        return deviations


def _fault(deviation: Deviation) -> object:
    return deviation.kind, deviation.position, deviation.field


def attributes_at(traces: Traces, case: int, position: int) -> dict[str, Label]:
    """Of that event, or of the last one. Text in a field with too many values to track is not kept."""
    event = min(traces.offsets.item(case) + position, traces.offsets.item(case + 1) - 1)
    vocabulary, attributes, room = traces.vocabulary, {}, _ATTRIBUTE_CHARACTERS
    cells = zip(traces.values[event].tolist(), traces.numbers[event].tolist(), strict=True)
    for column, (code, number) in enumerate(cells):
        if code >= 0 or number == number:
            name = vocabulary.fields[column]
            value = vocabulary.values[column][code] if code >= 0 else float(f"{number:.7g}")
            if (size := len(name) + len(str(value))) <= room:
                attributes[name], room = value, room - size
    return dict(sorted(attributes.items()))
