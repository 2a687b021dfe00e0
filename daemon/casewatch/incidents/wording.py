"""An incident in one sentence."""

from zoneinfo import ZoneInfo

from casewatch.arrays import Record
from casewatch.checks.durations import spoken
from casewatch.checks.words import quoted
from casewatch.incidents.board import END, START, Incident
from casewatch.incidents.causes import percent
from casewatch.incidents.detector import mean_wait
from casewatch.verdicts.envelope import moment


def local(time: int, timezone: str) -> str:
    return f"{moment(time).astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M:%S}"


def summary_of(incident: Incident, signal: Record, usual_wait: float | None, example: str, timezone: str) -> str:
    """`signal` is that of its first symptom, and `example` what one of its cases was told."""
    symptom, since = incident.symptoms[0], f"since {local(incident.since, timezone)}"
    place, cases = symptom.place, f"{incident.cases:,} cases"
    step, shares = quoted(place.step), ""
    if incident.share > incident.usual:  # in a young stream, the baseline may be the trouble's own start
        shares = f" ({percent(incident.share)} of those that get there, usually {percent(incident.usual)})"
    match incident.kind:
        case "deviation":
            where = (
                "at their start" if place.step == START else f"{'at' if place.aspect == 'field' else 'after'} {step}"
            )
            words = f"{cases} deviate {where}, {since}{shares}" + (f", as in: {example}" if example else "")
        case "waiting":
            words = f"{cases} are kept waiting after {step}, {since}{shares}"
            words += f"; it usually takes {spoken(usual_wait)}" if usual_wait is not None else ""
        case "outcome":
            route = f"end at {step}" if place.name == END else f"go from {step} to {quoted(place.name)}"
            words = f"{cases} {route}, {since}{shares}"
        case "slower" | "faster":
            now = spoken(mean_wait(signal["run_sum"], signal["run_trials"]))
            words = f"{cases} take {'over' if symptom.kind == 'slower' else 'under'} {spoken(symptom.limit)} "
            words += f"from {step} to {quoted(symptom.next or END)}, {since}{shares}; "
            words += f"it now typically takes {now}, and usually {spoken(usual_wait or 0)}"
        case _:
            change = "fallen to" if symptom.kind == "fewer-arrivals" else "jumped to"
            words = f"Arrivals at {quoted(place.name)} have {change} {percent(incident.share)} of the usual, {since}"
    for other in [each.place for each in incident.symptoms if each.kind == "outcome" and each.place != place][:1]:
        words += f"; they also go from {quoted(other.step)} to {quoted(other.name) if other.name else 'the end'}"
    return f"{words}. Likely cause: {incident.causes[0].summary}" if incident.causes else words
