"""`casewatch replay`: a log through the engine in event time, from a cold start."""

import argparse
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from casewatch.cli.logs import add_log_argument, load_log
from casewatch.cli.options import add_setting_flag, add_settings_options, refuse_to_overwrite, settings_from
from casewatch.cli.output import open_alerts, open_verdicts
from casewatch.cli.terminal import progress, say
from casewatch.collector import without_collector
from casewatch.engine.output import Output
from casewatch.events.batch import EventBatch
from casewatch.events.rows import in_time_order
from casewatch.offline.monitor import Monitor
from casewatch.offline.rehearsal import rehearsing
from casewatch.process.formats.reading import with_pool

_MOST_SHOWN = 20  # refused events


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser)
    add_setting_flag(parser, "--model", "model.path", "FILE", "the model to start from")
    parser.add_argument("--cases", type=Path, metavar="FILE", help="write the verdicts here: .jsonl, .csv or .parquet")
    parser.add_argument("--alerts", type=Path, metavar="FILE", help="write the alerts here, not to standard output")
    add_settings_options(parser)


@rehearsing()
@without_collector()
def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    refuse_to_overwrite(arguments.log, arguments.cases, arguments.alerts)
    log = load_log(arguments, settings)
    _replay(in_time_order(log.events), Monitor(with_pool(log.fitting(settings), log.events.activities)), arguments)


def _replay(events: EventBatch, monitor: Monitor, arguments: argparse.Namespace) -> None:
    counts: Counter[str] = Counter()
    with (
        open_verdicts(arguments.cases) if arguments.cases else nullcontext() as verdicts,
        open_alerts(arguments.alerts) as alerts,
        progress("Replaying", len(events)) as advance,
    ):

        def publish(output: Output) -> None:
            if verdicts:
                verdicts.write(output.verdicts)
            alerts.write(output.alerts)
            counts.update(verdicts=sum(map(len, output.closings)), alerts=len(output.alerts))
            counts.update({"suppressed alerts": len(output.withheld), "repeated events": output.duplicates})

        for batch in monitor.batches(events):
            publish(output := monitor.process(batch))
            for refusal in output.refusals[: max(_MOST_SHOWN - counts["refused events"], 0)]:
                say(f"Refused an event of case {batch.case_ids[refusal.index]!r}: {refusal.reason}")
            counts["refused events"] += len(output.refusals)
            advance(len(batch))
        publish(monitor.finish())
    say("Replayed: " + ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == "alerts"))
