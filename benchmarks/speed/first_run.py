"""The wait with nothing compiled, beside that of the last release."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.measuring import table
from tests.support.data import DATA, ROOT

RELEASE = "aeeef9e"
SEPSIS = DATA / "logs" / "Sepsis.xes.gz"


def first_run(_bootstrap, _count, folder):
    release = Path(tempfile.mkdtemp(dir=folder))
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "daemon"], capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", release, ROOT / "daemon"], check=True)
    commands = {"`score` of Sepsis": ["score", SEPSIS]} if SEPSIS.exists() else {}
    commands["`demo`, to its first alert"] = ["demo"]

    def rows():
        for name, arguments in commands.items():
            ours, theirs = (_seconds_to_output(tree, arguments, folder) for tree in (ROOT, release))
            yield [name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.0%}"]

    table("With nothing compiled", ["", "Seconds", f"`{RELEASE}`", "Share; the target is 40%"], rows())


def _seconds_to_output(tree, arguments, folder):
    """Verdicts and alerts are all that goes to standard output."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    environment |= {"PYTHONPATH": str(tree / "daemon"), "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
    command, start = [sys.executable, "-m", "casewatch", *arguments], time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        line, seconds = process.stdout.readline(), time.perf_counter() - start
        process.terminate()
        process.stdout.read()
    if not line:
        raise SystemExit(f"{command} printed nothing")
    return seconds
