"""The reference model: an immutable value, named by a hash of its content."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import msgspec
import xxhash

from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.calibration import Calibration
from casewatch.checks.contract import Check, Section
from casewatch.checks.declared.scoring import DeclaredCheck
from casewatch.checks.declared.tables import Declared
from casewatch.detectors.tables import DetectorTables
from casewatch.model.boundaries import Boundaries
from casewatch.process.net import ProcessGraph
from casewatch.storage import encode_array


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    cases: int  # that it learned from; none, if it holds only what the user declared
    events: int
    vocabulary: Vocabulary
    graph: ProcessGraph
    boundaries: Boundaries
    sections: dict[str, Any]  # by the name of their check. A check without one is not run
    detectors: DetectorTables
    calibrations: dict[str, Calibration] = field(default_factory=dict)  # likewise. Without one, its own threshold holds

    def section(self, check: type[Check[Section]]) -> Section | None:
        return cast(Section | None, self.sections.get(check.name))

    @property
    def declared(self) -> Declared | None:
        return self.section(DeclaredCheck)

    @property
    def knows_the_process(self) -> bool:
        """False while it can check nothing but declared rules."""
        return self.cases > 0 or (self.declared is not None and self.declared.net is not None)

    @property
    def declared_values(self) -> dict[str, tuple[Label, ...]]:
        return dict(zip(self.declared.fields, self.declared.values, strict=True)) if self.declared else {}

    def named(self) -> "Model":
        unnamed = replace(
            self,
            id="",
            sections=dict(sorted(self.sections.items())),
            calibrations=dict(sorted(self.calibrations.items())),
        )
        content = msgspec.msgpack.encode(unnamed, enc_hook=encode_array)
        return replace(self, id=xxhash.xxh3_64_hexdigest(content)[:12])
