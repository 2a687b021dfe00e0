"""The entry point. It imports only the command that was asked for, so that --help is instant."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from casewatch.collector import without_collector
from casewatch.errors import CasewatchError

COMMANDS = {
    "run": "watch a Kafka topic: the daemon",
    "demo": "run the daemon on an embedded broker, fed by the simulator",
    "replay": "stream a log through the engine in event time, from a cold start",
    "score": "learn from a whole log, then give a verdict for every case",
    "discover": "mine a model from a log",
    "produce": "send a log to Kafka, keyed by case",
    "simulate": "make a log of insurance claims, with labelled anomalies",
    "alerts": "follow the alerts, or forward them to Slack, Teams, PagerDuty, Alertmanager or a webhook",
    "incidents": "list, show and accept incidents",
    "case": "show one case by its id, with its steps, alerts and deadlines",
    "answer": "acknowledge, confirm or reject an alert",
    "model": "list, compare, export, pin and roll back the models in Kafka",
    "check": "show how a file or a topic will be read, and what to change",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # One thread a process: idle BLAS and OpenMP workers spin, and replicas are how the daemon uses more cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    atexit.register(gc.freeze)  # or Python spends 0.4 s on collecting the libraries' objects as it exits
    parser = _Parser(prog="casewatch", description="Live anomaly monitoring for business processes.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in arguments[:1]:
            with without_collector():
                module = importlib.import_module(f"casewatch.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    parsed = parser.parse_args(arguments)
    if parsed.version:
        from importlib.metadata import version

        print(f"casewatch {version('casewatch')}")
        return 0
    if "run" not in parsed:
        parser.error("name a command")
    return _run(parsed)


def _run(parsed: argparse.Namespace) -> int:
    from casewatch.telemetry.logs import printable, start_logging

    start_logging()
    try:
        status: int | None = parsed.run(parsed)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 1
    except (CasewatchError, OSError) as error:
        print(f"casewatch: {printable(str(error))}", file=sys.stderr)
        bad_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError)
        return error.exit_status if isinstance(error, CasewatchError) else 2 if bad_path else 1
    except KeyboardInterrupt:
        return 130
    return status or 0
