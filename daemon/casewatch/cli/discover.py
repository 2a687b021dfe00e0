"""`casewatch discover`: mines a model from a log."""

import argparse
from pathlib import Path

from msgspec import structs

from casewatch.cases.traces import Traces
from casewatch.cases.whole_log import traces_of
from casewatch.checks.declared.reading import is_drawn, load_declared
from casewatch.cli.logs import add_log_argument, load_log
from casewatch.cli.options import add_setting_flag, add_settings_options, refuse_to_overwrite, settings_from
from casewatch.cli.terminal import progress, say
from casewatch.errors import InputError
from casewatch.model.boundaries import Boundaries
from casewatch.model.file import read_model, write_model
from casewatch.model.reference import Model
from casewatch.process.formats.export import GRAPH_SUFFIXES, export_graph
from casewatch.process.formats.reading import DRAWING_SUFFIXES, with_pool
from casewatch.process.formats.svg import write_convergence
from casewatch.process.miners.annealing.search import Generation
from casewatch.process.mining import THOROUGH_EFFORT, graph_of_declared, mine
from casewatch.process.net import ProcessGraph
from casewatch.settings import Settings

_SUFFIXES = (".json", ".toml", *GRAPH_SUFFIXES)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_argument(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="write the model here: .json (for --model), .pnml, .bpmn, .svg or .toml (proposed rules); repeatable",
    )
    add_setting_flag(parser, "--miner", "discovery.miner", "split|sa|csa", "the miner")
    add_setting_flag(parser, "--seed", "discovery.seed", "N", "annealing's random seed")
    add_setting_flag(parser, "--start", "discovery.start", "auto|frequent|random|split", "where annealing starts")
    add_setting_flag(parser, "--effort", "discovery.effort", "N", "annealing's work, in about CPU-seconds")
    add_setting_flag(parser, "--time-limit", "discovery.time_limit", "SECONDS", "when to stop the miner")
    add_setting_flag(parser, "--model", "model.path", "FILE", "a model to go on from, or a drawn one to keep")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="also plot annealing's convergence")
    add_settings_options(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = settings_from(arguments)
    options = structs.replace(settings.discovery, effort=settings.discovery.effort or THOROUGH_EFFORT)
    settings = structs.replace(settings, discovery=options)
    _check_outputs(arguments.log, arguments.output, arguments.plot)
    if arguments.config and any(path.resolve() == arguments.config.resolve() for path in arguments.output):
        raise InputError(f"cannot write {arguments.config}: it holds the settings")
    start = settings.model.path
    previous = read_model(start) if start and not is_drawn(start) else None
    is_kept = (start or "").lower().endswith(DRAWING_SUFFIXES) or (
        previous and previous.declared and previous.declared.net
    )
    if arguments.plot and (options.miner == "split" or is_kept):
        raise InputError("--plot shows an annealing search; use it with --miner sa or csa, and no drawn model")
    log = load_log(arguments, settings)
    traces = traces_of(log.events, settings)
    settings = with_pool(log.fitting(settings), traces.vocabulary.activities)
    drawn = next((d.net for d in (load_declared(settings), previous and previous.declared) if d and d.net), None)
    if not len(traces):
        raise InputError(f"{arguments.log} has no events to learn from")
    settled = Boundaries.of(traces).settle(traces)  # most cases near the log's edges are whole
    history: list[Generation] = []
    with progress("Mining", None if options.miner == "split" else options.generations) as advance:

        def report(generation: Generation) -> None:
            history.append(generation)
            advance(1)

        graph = (
            graph_of_declared(drawn, settled)
            if drawn
            else mine(settled, settings, previous.graph if previous else None, report)
        )
    for note in graph.notes:
        say(f"Note: {note}")
    _write(arguments.output, graph, traces, settings, previous)
    if arguments.plot:
        title = f"{graph.miner.upper()}: the {options.objective} objective over {history[-1].candidates:,} candidates"
        arguments.plot.write_bytes(write_convergence(history, title))
    kept, seen = set(graph.net.activities()), traces.vocabulary.activities
    say(
        f"Model by {graph.miner}: fitness {graph.fitness:.3f}, precision {graph.precision:.3f}, "
        f"size {graph.size}, with {len(kept.intersection(seen))} of the log's {len(seen)} activities; "
        f"{graph.fitting or 0:.1%} of the cases fit"
    )


def _write(paths: list[Path], graph: ProcessGraph, traces: Traces, settings: Settings, previous: Model | None) -> None:
    model = None
    for path in paths:
        if path.suffix.lower() in GRAPH_SUFFIXES:
            export_graph(graph, path)
            continue
        # A graph alone needs none of their libraries.
        from casewatch.offline.proposals import write_proposals
        from casewatch.training.learning import train

        model = model or train(traces, settings, previous, graph)
        if path.suffix.lower() == ".json":
            write_model(model, path)
        else:
            say(f"{write_proposals(path, traces, model, settings):,} rules proposed in {path}")


def _check_outputs(log: Path, outputs: list[Path], plot: Path | None) -> None:
    """Before the search, so that a slip does not cost its result."""
    refuse_to_overwrite(log, *outputs, plot)
    for path, suffixes in (*((path, _SUFFIXES) for path in outputs), (plot, (".svg",))):
        if path is not None and path.suffix.lower() not in suffixes:
            raise InputError(f"cannot tell the format of {path}; end its name with {' or '.join(suffixes)}")
        if path is not None and path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
