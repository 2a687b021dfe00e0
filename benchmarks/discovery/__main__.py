"""The figures of docs/measurements.md, as Markdown tables.

python -m benchmarks.discovery [acceptance] [truth] [speed] [paper] [cleaning]
"""

import argparse
import importlib
import os
import warnings

PARTS = ("acceptance", "truth", "speed", "paper", "cleaning")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all of them by default")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts).difference(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PM4PY_SHOW_PROGRESS_BAR": "False"}
    warnings.simplefilter("ignore", PendingDeprecationWarning)
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        importlib.import_module(f"benchmarks.discovery.{part}").run()


main()
