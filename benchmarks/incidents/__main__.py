"""Prints the tables of docs/measurements.md.

python -m benchmarks.incidents [SECTION ...]
"""

import argparse

from benchmarks.incidents import causes, quiet, troubles

SECTIONS = {
    "replay": troubles.in_replay,
    "kafka": troubles.on_kafka,
    "causes": causes.table,
    "rhythms": quiet.rhythms,
    "million": quiet.million,
    "logs": quiet.real_logs,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"all by default: {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    for section in sections:
        print(f"\n## {section}", flush=True)
        SECTIONS[section]()
