"""The annealing paper's two experiments: whether the start matters, and SA against CSA at each quarter."""

import math
from random import Random

import numpy as np
from scipy import stats

from benchmarks.discovery.logs import REAL_LOGS, TABLE_1, traces_in
from benchmarks.tables import header, row
from casewatch.arrays import Floats
from casewatch.process.miners.annealing.miner import COLDEST, HOTTEST_FROM_RANDOM, random_nesting
from casewatch.process.miners.annealing.objective import Balanced
from casewatch.process.miners.annealing.paper import Paper, paper_schedule
from casewatch.process.miners.annealing.search import Schedule, anneal
from casewatch.process.miners.contract import Job
from casewatch.process.variants import variants_of
from casewatch.settings.discovery import DiscoverySettings

RUNS, GENERATIONS, WORK = 10, 400, 0.3
SETUPS = (("Table 1, paper's", TABLE_1), ("Table 1, balanced", TABLE_1), ("Sepsis, balanced", REAL_LOGS["Sepsis"]))


def best_by_quarter(job: Job, as_in_paper: bool, cloud: bool, start_seed: int, seed: int) -> list[float]:
    random, size = Random(seed), len(job.activities)
    if as_in_paper:
        start, objective = Paper(job.log, size, Random(start_seed)).random_matrix(), Paper(job.log, size, random)
        schedule = paper_schedule(GENERATIONS, cloud)
    else:
        start, objective = random_nesting(size, Random(start_seed)), Balanced(job, WORK, random)
        schedule = Schedule(HOTTEST_FROM_RANDOM, COLDEST, GENERATIONS, cloud, returns=True)
    search = anneal(start, objective, schedule, WORK, math.inf, random)
    return [search.history[GENERATIONS * quarter // 4 - 1].best for quarter in (1, 2, 3, 4)]


def compared(first: Floats, second: Floats) -> tuple[str, ...]:
    means = (f"{sample.mean():.4f} ± {sample.std(ddof=1):.4f}" for sample in (first, second))
    if np.ptp([*first, *second]) < 1e-12:
        return *means, "all equal", "all equal"
    tests = stats.ttest_ind(first, second, equal_var=False), stats.mannwhitneyu(first, second)
    return *means, *(f"{test.pvalue:.2f}" for test in tests)


def run() -> None:
    results = {}
    for name, file in SETUPS:
        job = Job(*variants_of(traces_in(file)), DiscoverySettings(), math.inf)
        for group, (miner, fixed) in enumerate((miner, fixed) for miner in ("SA", "CSA") for fixed in (True, False)):
            seeds = range(1000 * group + 1, 1000 * group + 1 + RUNS)
            runs = [best_by_quarter(job, "paper" in name, miner == "CSA", 0 if fixed else s + 500, s) for s in seeds]
            results[name, miner, fixed] = np.array(runs)
    header("Log, objective", "Miner", "One start", "Ten starts", "Welch p", "Mann-Whitney p")
    for name, _ in SETUPS:
        for miner in ("SA", "CSA"):
            row(name, miner, *compared(results[name, miner, True][:, -1], results[name, miner, False][:, -1]))
    print()
    header("Log, objective", "Quarter", "SA", "CSA", "Welch p", "Mann-Whitney p")
    for name, _ in SETUPS:
        for quarter in range(4):
            row(name, quarter + 1, *compared(*(results[name, miner, False][:, quarter] for miner in ("SA", "CSA"))))
