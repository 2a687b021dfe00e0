"""What all the checks together find in some cases."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from casewatch.arrays import Bools, Floats
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING, Label
from casewatch.checks.calibration import Calibration
from casewatch.checks.contract import Check, Deviation, Findings

_ATTRIBUTE_CHARACTERS = 4_000  # of a deviation, so that an alert with ten of them fits a Kafka record


@dataclass(frozen=True)
class Assessment:
    """The strongest check decides."""

    traces: Traces
    by_name: dict[str, Findings]
    margins: dict[str, Floats]  # how far each score lies above its check's threshold
    log_odds: Floats  # the greatest, which ranks the cases
    binding: frozenset[str]

    @classmethod
    def of(
        cls, traces: Traces, findings: dict[Check[Any], Findings], calibrations: Mapping[str, Calibration]
    ) -> "Assessment":
        binding = frozenset(check.name for check in findings if check.binding)
        whole = cls(traces, {}, {}, np.full(len(traces), -np.inf), binding)
        for check, found in findings.items():
            whole = whole.plus(check.name, found, calibrations.get(check.name) or check.threshold)
        return whole

    def plus(self, name: str, findings: Findings, scale: Calibration | float) -> "Assessment":
        """With one more check's findings. A bare threshold leaves its scores as they are."""
        margins = findings.scores - (scale.threshold if isinstance(scale, Calibration) else scale)
        log_odds = np.maximum(
            self.log_odds, scale.log_odds(findings.scores) if isinstance(scale, Calibration) else margins
        )
        return replace(
            self, by_name=self.by_name | {name: findings}, margins=self.margins | {name: margins}, log_odds=log_odds
        )

    @cached_property
    def _by_case(self) -> Floats:
        return np.array(list(self.margins.values())).T

    @property
    def margin(self) -> Floats:
        return np.asarray(self._by_case.max(axis=1))

    @property
    def breaches(self) -> Bools:
        """The cases that go against what a user declared."""
        return np.asarray(
            np.any([np.zeros(len(self.traces)), *(self.margins[name] > 0 for name in self.binding)], axis=0)
        )

    def explain(self, case: int, above: float) -> list[Deviation]:
        """By the checks with a margin above that, or else by the strongest that has words. Declared ones come first.

        Checks see one fault from several sides, so the first to speak of a field, or of the steps, has it to itself.
        """
        margins = dict(zip(self.margins, self._by_case[case].tolist(), strict=True))
        deviations: list[Deviation] = []
        told: set[object] = set()
        for name, margin in margins.items():
            if margin > above:
                deviations += self._news(name, case, told)
        for name in () if deviations else sorted(margins, key=lambda name: -margins[name]):
            if deviations := self._news(name, case, told):
                break
        return deviations

    def _news(self, name: str, case: int, told: set[object]) -> list[Deviation]:
        findings = self.by_name[name]
        if None in told and (findings.of_steps if isinstance(findings.of_steps, bool) else findings.of_steps[case]):
            return []
        news = findings.explain(case)
        if told and name not in self.binding:
            news = [each for each in news if told.isdisjoint((each.field, (each.kind, each.position, each.field)))]
        for each in news:  # a rule speaks only of its own event
            told.add(each.field if each.rule is None else (each.kind, each.position, each.field))
        return [credited(each, name, self.traces, case) for each in news]


def credited(found: Deviation, check: str, traces: Traces, case: int) -> Deviation:
    """A copy that names its check, has its event's attributes, and shares nothing with other cases' deviations."""
    attributes = attributes_at(traces, case, found.position)
    return structs.replace(found, check=check, expected=found.expected[:], attributes=attributes)


def attributes_at(traces: Traces, case: int, position: int) -> dict[str, Label]:
    """Of that event, or of the last one. Text in a field with too many values to track is not kept."""
    event = min(traces.offsets.item(case) + position, traces.offsets.item(case + 1) - 1)
    vocabulary, attributes, room = traces.vocabulary, [], _ATTRIBUTE_CHARACTERS
    for column, code in enumerate(traces.values[event].tolist()):
        if code >= 0:
            value = vocabulary.values[column][code]
        elif code == MISSING or math.isnan(number := traces.numbers.item(event, column)):
            continue
        else:
            value = float(f"{number:.7g}")
        name = vocabulary.fields[column]
        if (size := len(name) + len(str(value))) <= room:
            attributes.append((name, value))
            room -= size
    return dict(sorted(attributes))
