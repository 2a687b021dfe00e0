"""`score --report`: the status page's views of a scored log, as one file."""

from collections import defaultdict
from pathlib import Path

import msgspec

from casewatch.checks.contract import Deviation
from casewatch.incidents.common import common_deviations
from casewatch.offline.scoring import ScoredLog
from casewatch.settings import Settings
from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import Alert, CaseAlertData, encode_record
from casewatch.verdicts.suppression import unaccepted
from casewatch.web.page import page
from casewatch.web.view import Findings, View, maps_of, overview_of

_MOST_BYTES = 4_000_000  # of listed cases. The map and the counts cover all cases


def write_report(path: Path, scored: ScoredLog, title: str, settings: Settings) -> None:
    settings = Settings(timezone=settings) if isinstance(settings, str) else settings
    verdicts = scored.verdicts
    anomalous = [case for case, verdict in enumerate(verdicts) if verdict.anomalous and not verdict.suppressed]
    anomalous.sort(key=lambda case: -(verdicts[case].score or 0))
    reasons = {case: _reason(scored, case, settings) for case in anomalous}
    groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for case, reason in reasons.items():
        groups[(reason.kind, _step_of(reason)) if reason else ("", "")].append(case)
    # The worst of each kind and step in turn, so that a common anomaly cannot crowd out a rare one.
    alerts, size = dict[int, Alert](), 0
    patterns = common_deviations(scored.traces, verdicts)
    examples = {case_id for pattern in patterns for case_id in pattern.examples}
    turns = (turn for cases in groups.values() for turn in enumerate(cases))
    for _, case in sorted(
        turns, key=lambda turn: min(turn[0], 1) if verdicts[turn[1]].case_id in examples else turn[0]
    ):
        if size > _MOST_BYTES:
            break
        alerts[case] = _alert(scored, case, reasons[case])
        size += len(encode_record(alerts[case]))
    caveats = []
    if scored.model.cases and scored.model.cases < Settings().model.warmup_cases:
        caveats.append(
            f"The model learned from only {scored.model.cases:,} case{'s' * (scored.model.cases > 1)}. That is too few "
            "to know what is usual, so a case that is not listed may still be wrong."
        )
    if len(alerts) < len(anomalous):
        caveats.append(
            f"This report has room for {len(alerts):,} of the {len(anomalous):,} anomalous cases: the worst of each "
            "kind and step. Only those can be searched; `casewatch score -o FILE` writes them all."
        )
    tallies = [(*group, len(cases)) for group, cases in groups.items() if group[0]]
    title = title.encode(errors="replace").decode()  # a file's name need not be valid text
    view = View(
        title=title,
        timezone=settings.timezone,
        overview=overview_of(verdicts),
        maps=maps_of(verdicts),
        alerts=[alerts[case] for case in reversed(anomalous) if case in alerts],
        kept=len(alerts),
        findings=Findings(scored.model.id, tallies, patterns, scored.compliance, scored.unmatched, caveats),
    )
    path.write_text(page(title, msgspec.json.encode(view)), "utf-8")


def _reason(scored: ScoredLog, case: int, settings: Settings) -> Deviation | None:
    verdict = scored.verdicts[case]
    return next(iter(unaccepted(verdict.deviations, scored.traces, case, verdict.ended * 1000, settings)), None)


def _step_of(deviation: Deviation) -> str:
    """As words.js has it."""
    return str(deviation.expected[0]) if deviation.kind == "skip" and deviation.expected else deviation.activity


def _alert(scored: ScoredLog, case: int, reason: Deviation | None) -> Alert:
    verdict, start = scored.verdicts[case], scored.traces.offsets[case]
    data = CaseAlertData(
        *msgspec.structs.astuple(verdict),
        summary=reason.summary if reason else "",
        times=(scored.traces.times[start : start + len(verdict.trace)] // 1000).tolist(),
    )
    return envelope("report", "casewatch.case.anomalous", verdict.ended * 1000, data, verdict.case_id)
