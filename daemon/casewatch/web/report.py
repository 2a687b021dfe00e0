"""`score --report`: the status page's views of a scored log, as one file."""

from collections import Counter
from pathlib import Path

import msgspec

from casewatch.offline.scoring import ScoredLog
from casewatch.verdicts.envelope import envelope
from casewatch.verdicts.records import Alert, CaseAlertData, encode_record
from casewatch.web.page import page
from casewatch.web.view import View, maps_of, overview_of

_MOST_BYTES = 4_000_000  # of listed cases. The map and the counts cover all cases


def write_report(path: Path, scored: ScoredLog, title: str, timezone: str = "UTC") -> None:
    verdicts = scored.verdicts
    anomalous = [case for case, verdict in enumerate(verdicts) if verdict.anomalous and not verdict.suppressed]
    anomalous.sort(key=lambda case: -(verdicts[case].score or 0))
    alerts, size = [], 0
    for case in anomalous:
        alerts.append(_alert(scored, case))
        size += len(encode_record(alerts[-1]))
        if size > _MOST_BYTES:
            break
    tallies = Counter((first.kind, first.activity) for case in anomalous for first in verdicts[case].deviations[:1])
    title = title.encode(errors="replace").decode()  # a file's name need not be valid text
    view = View(
        title=title,
        timezone=timezone,
        overview=overview_of(verdicts),
        maps=maps_of(verdicts),
        alerts=alerts[::-1],
        kept=len(alerts),
        tallies=[(kind, activity, cases) for (kind, activity), cases in tallies.items()],
    )
    path.write_text(page(title, msgspec.json.encode(view)), "utf-8")


def _alert(scored: ScoredLog, case: int) -> Alert:
    verdict, start = scored.verdicts[case], scored.traces.offsets[case]
    data = CaseAlertData(
        *msgspec.structs.astuple(verdict),
        summary=verdict.deviations[0].summary if verdict.deviations else "",
        times=(scored.traces.times[start : start + len(verdict.trace)] // 1000).tolist(),
    )
    return envelope("report", "casewatch.case.anomalous", verdict.ended * 1000, data, verdict.case_id)
