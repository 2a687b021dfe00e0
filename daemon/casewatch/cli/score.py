"""`casewatch score`: learns from a whole log, then gives a verdict for every case."""

import argparse
from pathlib import Path

from casewatch.checks.declared.tables import Compliance
from casewatch.cli.logs import add_log_argument, helper_for, load_log
from casewatch.cli.options import add_setting_flag, add_settings_options, refuse_to_overwrite, settings_from
from casewatch.cli.output import FORMATS, open_verdicts
from casewatch.cli.terminal import progress, say
from casewatch.collector import without_collector
from casewatch.events.files.writers import format_of
from casewatch.events.writing import write_log_without
from casewatch.offline.scoring import score_log
from casewatch.training.learning import starting_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser)
    add_setting_flag(parser, "--model", "model.path", "FILE", "judge by this model instead of learning one")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the verdicts here: .jsonl, .csv or .parquet"
    )
    parser.add_argument("--clean", type=Path, metavar="FILE", help="also write the log without its anomalous cases")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a report as one web page")
    add_settings_options(parser)


@without_collector()
def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    refuse_to_overwrite(arguments.log, arguments.output, arguments.clean, arguments.report)
    format_of(arguments.output or Path("-"), FORMATS)
    format_of(arguments.clean or Path("-"))
    model = starting_model(settings)
    with helper_for(arguments.log, learning=not (model and model.cases)) as helper:
        log = load_log(arguments, settings, keep_source=arguments.clean is not None)
        settings = log.fitting(settings)
        with progress("Scoring"):
            scored = score_log(log.events, settings, model, helper)
    for note in scored.model.graph.notes:
        say(f"Note: {note}")
    with open_verdicts(arguments.output) as verdicts:
        verdicts.write(scored.verdicts)
    anomalous = {verdict.case_id for verdict in scored.verdicts if verdict.anomalous and not verdict.suppressed}
    if arguments.clean:
        write_log_without(log, anomalous, arguments.clean)
    if arguments.report:
        from casewatch.web.report import write_report

        write_report(arguments.report, scored, arguments.log.name, settings)
    repeated = len(log.events) - len(scored.traces.activities)
    say(
        f"{len(anomalous):,} of {len(scored.verdicts):,} cases are anomalous by model {scored.model.id}"
        + (f"; {repeated:,} repeated events counted once" if repeated else "")
    )
    for line in _compliance_table(scored.compliance):
        say(line)
    for sentence in scored.unmatched:
        say(f"Warning: {sentence}")


def _compliance_table(rows: list[Compliance]) -> list[str]:
    lines = [("applied", "kept", "broken", "pending", "rule")] * bool(rows)
    lines += [(f"{row.applied:,}", f"{row.kept:,}", f"{row.broken:,}", f"{row.pending:,}", row.rule) for row in rows]
    return ["".join(f"{count:>10}" for count in counts) + f"  {name}" for *counts, name in lines]
