"""The reference model: an immutable value, named by a hash of its content."""

from dataclasses import dataclass, replace

import msgspec
import xxhash

from casewatch.cases.vocabulary import Label, Vocabulary
from casewatch.checks.consistency.neighbourhoods import Neighbourhoods
from casewatch.checks.consistency.profile import Profile
from casewatch.checks.declared.tables import Declared
from casewatch.checks.sequence.tables import EvidenceTables
from casewatch.checks.timing.tables import TimingTables
from casewatch.checks.values.tables import Extremes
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
    neighbourhoods: Neighbourhoods
    profile: Profile
    evidence: EvidenceTables
    extremes: Extremes
    timing: TimingTables
    detectors: DetectorTables
    declared: Declared | None

    @property
    def knows_the_process(self) -> bool:
        """False while it can check nothing but declared rules."""
        return self.cases > 0 or (self.declared is not None and self.declared.net is not None)

    @property
    def declared_values(self) -> dict[str, tuple[Label, ...]]:
        return dict(zip(self.declared.fields, self.declared.values, strict=True)) if self.declared else {}

    def named(self) -> "Model":
        content = msgspec.msgpack.encode(replace(self, id=""), enc_hook=encode_array)
        return replace(self, id=xxhash.xxh3_64_hexdigest(content)[:12])
