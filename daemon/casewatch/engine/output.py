"""What the engine returns for one input."""

from dataclasses import dataclass, field
from functools import cached_property

from casewatch.cases.traces import Traces
from casewatch.events.batch import Refusal
from casewatch.incidents.reports import Report
from casewatch.verdicts.episodes import Withheld
from casewatch.verdicts.records import Alert, Verdict
from casewatch.verdicts.verdicts import Verdicts


@dataclass
class Output:
    closings: list[Verdicts] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    withheld: list[Withheld] = field(default_factory=list)  # to count, not to publish
    refusals: list[Refusal] = field(default_factory=list)
    duplicates: int = 0
    late_events: int = 0  # put in their place after later ones had been scored
    closed: list[Traces] = field(default_factory=list)  # for discovery; now and then also STILL_OPEN cases
    woken: list[str] = field(default_factory=list)  # closed earlier, and open again now
    reports: list[Report] = field(default_factory=list)  # for the test that opens incidents
    messages: list[tuple[int, bytes]] = field(default_factory=list)  # for other partitions

    @property
    def suppressed(self) -> list[Alert]:
        return [each.make() for each in self.withheld]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Those of `closings`, which must be complete by now."""
        return [verdict for verdicts in self.closings for verdict in verdicts]
