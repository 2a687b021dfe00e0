"""What answering the first alerts of a stream does to the later ones.

python -m benchmarks.answers
"""

from benchmarks.accuracy.measures import CASE_ALERTS, labels_of
from benchmarks.tables import print_table
from casewatch.events.files.reading import read_log
from casewatch.events.rows import in_time_order
from casewatch.offline.monitor import Monitor
from casewatch.settings import Settings
from casewatch.simulation.injection import inject
from casewatch.verdicts.triage import answer_to, changed
from tests.support.data import DATA

ANSWERS = 30


def streams():
    for rate in ("05", "10", "20"):
        log = DATA / "labelled" / f"sepsis-{rate}.csv.gz"
        faulty = {case for case, label in labels_of(log).items() if label.kind != "normal"}
        yield f"`sepsis-{rate}`", read_log(log, Settings()).events, faulty
    helpdesk = read_log(DATA / "logs" / "Helpdesk.xes.gz", Settings()).events
    for seed, rate in enumerate((0.05, 0.1, 0.02)):
        events, labels = inject(helpdesk, rate, seed)
        yield f"Helpdesk, {rate:.0%} injected", events, {label.case_id for label in labels if label.kind != "normal"}


def replayed(events, faulty, answering):
    """The cases of the first alerts, those that alerted later, and those that a rejection silenced."""
    monitor, first, later, silenced = Monitor(Settings()), [], set(), set()

    def outputs():
        yield from map(monitor.process, monitor.batches(in_time_order(events)))
        yield monitor.finish()

    for output in outputs():
        silenced.update(alert.subject for alert in output.suppressed if alert.data.suppressed)
        for alert in (alert for alert in output.alerts if alert.type in CASE_ALERTS):
            if len(first) == ANSWERS:
                later.add(alert.subject)
                continue
            first.append(alert.subject)
            if answering:
                decision = "confirmed" if alert.subject in faulty else "rejected"
                monitor.triage.add(changed(answer_to(alert), decision, "labels", 0, ""))
    return first, later, silenced - later - set(first)


def measured(name, events, faulty):
    """Confirmations change what later models learn, so the runs differ by more than the silenced cases."""
    (seen, before, _), (answered, after, silenced) = (replayed(events, faulty, on) for on in (False, True))
    before, after = (cases - {*seen, *answered} for cases in (before, after))
    counts = (len(before - faulty), len(after - faulty)), (len(before & faulty), len(after & faulty))
    cells = (f"{was} to {now} ({now / max(was, 1) - 1:+.0%})" for was, now in counts)
    rejected = sum(case not in faulty for case in answered)
    return [name, rejected, *cells, f"{len(silenced - faulty)}, {len(silenced & faulty)}"]


if __name__ == "__main__":
    names = ["Stream", "Rejected", "False", "True", "Silenced: false, true"]
    print_table(names, (measured(*stream) for stream in streams()))
