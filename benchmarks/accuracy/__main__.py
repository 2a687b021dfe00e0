"""Prints the accuracy tables of the docs.

python -m benchmarks.accuracy [SECTION ...]
"""

import argparse
import subprocess
import sys
from functools import partial

from benchmarks.accuracy.failures import failures
from benchmarks.accuracy.labelled import replay, score, untouched
from benchmarks.accuracy.other_faults import other_faults
from benchmarks.accuracy.parts import parts
from benchmarks.discovery.acceptance import run as graphs
from tests.support.data import DATA


def _module(name, *arguments):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


SECTIONS = {
    "score": score,
    "replay": replay,
    "untouched": untouched,
    "failures": failures,
    "other-faults": other_faults,
    "parts": parts,
    "graphs": graphs,
    "incidents": partial(_module, "incidents", "replay"),
    "simulated": partial(_module, "simulated"),
    "drift": partial(_module, "drift"),
    "paper": partial(_module, "paper"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"all by default: {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if not DATA.is_dir():
        sys.exit("set CASEWATCH_DATA to the folder of public logs")
    for section in sections:
        print(f"\n## {section}", flush=True)
        SECTIONS[section]()
