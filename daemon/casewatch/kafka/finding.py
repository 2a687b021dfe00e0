"""One case, put together from the replica that holds it and from what has been published."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import zip_longest

import msgspec
from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError
from casewatch.kafka.answers import LiveTriage
from casewatch.kafka.questions import Asker, unheard
from casewatch.kafka.search import home_of, partitions_of, search, with_key
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.verdicts.case_record import CaseRecord, Event
from casewatch.verdicts.decoding import decode_alert
from casewatch.verdicts.records import Alert, CaseAlertData, Verdict
from casewatch.verdicts.triage import Answer

_PATIENCE = 10.0  # with a backlog, a replica's turn can take seconds
_PATIENCE_IF_PUBLISHED = 1.5


class UnknownCase(CasewatchError):
    pass


def find_case(settings: Settings, admin: AdminClient, case_id: str) -> CaseRecord:
    with closing(Asker(settings, admin)) as asker, ThreadPoolExecutor(1) as beside:
        searching = beside.submit(_alerts_of, settings, admin, case_id)
        answering = beside.submit(_answers_on, settings, admin, case_id)
        replies = asker.ask(case_id, _PATIENCE_IF_PUBLISHED)
        held = next((reply.case for reply in replies if reply.case), None)
        verdict = None if held and held.open else _last_verdict(settings, admin, case_id, everywhere=not held)
        alerts = searching.result()
        if not (held or verdict or alerts) and unheard(replies) != 0:
            replies = asker.ask(case_id, _PATIENCE)
            held = next((reply.case for reply in replies if reply.case), None)
    if not (record := _joined(held, verdict, alerts)):
        if unheard(replies) != 0:
            raise UnknownCase(f"no verdict or alert names the case {case_id!r}; it may be open, but no replica says")
        raise UnknownCase(f"the pipeline {settings.name} knows no case {case_id!r}")
    record.alerts, record.answers = alerts, answering.result()
    if record.open:
        _add_standing(record, alerts)
    return record


def _add_standing(record: CaseRecord, alerts: list[Alert]) -> None:
    """A stall or a missed deadline shows in no event, so judging the events does not find it."""
    told = {alert.id: alert.data for alert in alerts if isinstance(alert.data, CaseAlertData)}
    cleared = {data.clears for data in told.values()}
    found = {(each.kind, each.position, each.field, each.rule): each for each in record.deviations}
    for data in (data for alert_id, data in told.items() if alert_id not in cleared and not data.clears):
        if data.anomalous:
            record.anomalous, record.score = True, max(record.score or 0, data.score or 0)
            record.incident = record.incident or data.incident
            for each in data.deviations:
                found.setdefault((each.kind, each.position, each.field, each.rule), each)
    record.deviations = list(found.values())


def _answers_on(settings: Settings, admin: AdminClient, case_id: str) -> list[Answer]:
    with closing(LiveTriage(settings, admin)) as live:
        return [answer for answer in live.triage.answers.values() if answer.case_id == case_id]


def _joined(held: CaseRecord | None, verdict: Verdict | None, alerts: list[Alert]) -> CaseRecord | None:
    """What was published of a closed case stands, whatever today's model would make of it."""
    if held and not (verdict and verdict.revision >= held.revision):
        return held
    told = [alert.data for alert in alerts if isinstance(alert.data, CaseAlertData)]
    if told and (verdict is None or told[-1].revision > verdict.revision):
        verdict = told[-1]
    if verdict is None:
        return None
    fields = {name: getattr(verdict, name) for name in Verdict.__struct_fields__}
    if held:
        return CaseRecord(**fields, open=False, held=True, events=held.events, deadlines=held.deadlines)
    times = next((data.times for data in reversed(told) if data.trace == verdict.trace[: len(data.trace)]), [])
    events = [Event(*step) for step in zip_longest(verdict.trace, times)]
    for event, time in zip(events[:1] + events[-1:] * (not verdict.omitted_events), (verdict.started, verdict.ended)):  # noqa: B905
        event.time = time
    for deviation in verdict.deviations:
        for event in events[deviation.position : deviation.position + 1]:
            event.attributes = deviation.attributes
    return CaseRecord(**fields, open=verdict.closed_by is None, held=False, events=events)


def _last_verdict(settings: Settings, admin: AdminClient, case_id: str, everywhere: bool) -> Verdict | None:
    """`everywhere`, since it lies elsewhere if the topic has gained partitions."""
    partitions = partitions_of(admin, topic := Topics.of(settings.name).cases)
    home = home_of(case_id, partitions)
    for chosen in filter(None, ([home], [at for at in partitions if at != home and everywhere])):
        with closing(search(settings, admin, topic, chosen, with_key(case_id))) as stretches:
            for record in (record for found in stretches for record in reversed(found)):
                with suppress(ValueError, RecursionError):
                    return msgspec.json.decode(record.value() or b"", type=Verdict)
    return None


def _alerts_of(settings: Settings, admin: AdminClient, case_id: str) -> list[Alert]:
    topic, alerts = Topics.of(settings.name).alerts, []
    home = home_of(case_id, partitions_of(admin, topic))
    for found in reversed(list(search(settings, admin, topic, [home], with_key(case_id)))):
        for record in found:
            with suppress(ValueError, RecursionError):
                alerts.append(decode_alert(record.value() or b""))
    return [alert for alert in alerts if alert.subject == case_id]
