"""The commands that read a file: at start-up, and as the input grows."""

from benchmarks.speed.measuring import casewatch, table
from benchmarks.speed.shapes import CLAIMS, Shape
from benchmarks.speed.throughput import COSTS, FIXED_MODEL, backlog, drain
from casewatch.events.writing import write_log


def start_up(_bootstrap, _count, folder):
    write_log(CLAIMS.events(800, seed=2), log := folder / "small.csv")
    commands = {"`casewatch --help`": ["--help"], "`score` of 100 cases": ["score", log]}

    def median(arguments):
        return sorted((casewatch(*arguments) for _ in range(5)), key=lambda cost: cost.wall)[2]

    table("Start-up, median of five", ["", *COSTS], ([name, *median(line).cells()] for name, line in commands.items()))


def growth(bootstrap, count, folder):
    small = count // 10
    pairs = {
        "Events": (CLAIMS, CLAIMS),
        "Open cases": (Shape("", open_cases=small // 10), Shape("", open_cases=small)),
        "Trace length": (Shape("", steps=100, open_cases=100), Shape("", steps=1000, open_cases=100)),
    }

    def costs(shape, events):
        write_log(shape.events(events, seed=2), log := folder / "growing.csv")
        with backlog(bootstrap, shape, events, folder) as filled:
            return casewatch("score", log), casewatch("replay", log), drain(filled, *FIXED_MODEL)[0]

    def rows():
        for name, (less, more) in pairs.items():
            ratios = zip(costs(less, small), costs(more, 10 * small), strict=True)
            yield [name, *(f"{b.cpu / a.cpu:.1f} ×, {b.megabytes / a.megabytes:.1f} ×" for a, b in ratios)]

    title = f"CPU time and peak memory, from {small:,} events to ten times as many"
    table(title, ["Ten times the", "`score`", "`replay`", "`run`"], rows())
