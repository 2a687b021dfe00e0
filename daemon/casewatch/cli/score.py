"""`casewatch score`: learns from a whole log, then gives a verdict for every case."""

import argparse
from pathlib import Path

from casewatch.checks.declared.tables import Compliance
from casewatch.cli.logs import add_log_argument, load_log
from casewatch.cli.options import add_setting_flag, add_settings_options, refuse_to_overwrite, settings_from
from casewatch.cli.output import FORMATS, open_verdicts
from casewatch.cli.terminal import progress, say
from casewatch.collector import without_collector
from casewatch.events.files.writers import format_of
from casewatch.events.writing import write_log_without
from casewatch.incidents.common import common_deviations
from casewatch.offline.rehearsal import rehearsing
from casewatch.offline.scoring import score_log
from casewatch.process.formats.reading import DRAWING_SUFFIXES, with_pool
from casewatch.training.learning import starting_model

_MOST_COMMON = 5  # deviations in the summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser)
    add_setting_flag(parser, "--model", "model.path", "FILE", "judge by this model instead of learning one")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write the verdicts here: .jsonl, .csv or .parquet"
    )
    parser.add_argument("--clean", type=Path, metavar="FILE", help="also write the log without its anomalous cases")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a report as one web page")
    add_settings_options(parser)


@rehearsing()
@without_collector()
def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    refuse_to_overwrite(arguments.log, arguments.output, arguments.clean, arguments.report)
    format_of(arguments.output or Path("-"), FORMATS)
    format_of(arguments.clean or Path("-"))
    # A drawing with several pools is read only once the log has shown which is meant.
    model = None if (settings.model.path or "").lower().endswith(DRAWING_SUFFIXES) else starting_model(settings)
    log = load_log(arguments, settings, keep_source=arguments.clean is not None)
    settings = with_pool(log.fitting(settings), log.events.activities)
    with progress("Scoring"):
        scored = score_log(log.events, settings, model)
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
    for common in common_deviations(scored.traces, scored.verdicts, _MOST_COMMON):
        say(f"{common.cases:,} cases like {common.examples[0]}: {common.summary}")
        for cause in common.causes[:1]:
            say(f"  {cause.summary}")
    for line in _compliance_table(scored.compliance):
        say(line)
    for sentence in scored.unmatched:
        say(f"Warning: {sentence}")


def _compliance_table(rows: list[Compliance]) -> list[str]:
    lines = [("applied", "kept", "broken", "pending", "rule")] * bool(rows)
    lines += [(f"{row.applied:,}", f"{row.kept:,}", f"{row.broken:,}", f"{row.pending:,}", row.rule) for row in rows]
    return ["".join(f"{count:>10}" for count in counts) + f"  {name}" for *counts, name in lines]
