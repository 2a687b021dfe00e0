"""The step and each scored field as a variable: its symbols, and how often new ones come."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records, distinct, run_starts
from casewatch.cases.traces import MISSING_START, Traces
from casewatch.cases.vocabulary import MISSING, UNTRACKED
from casewatch.checks.fields import Role, later_cases, profile_fields
from casewatch.checks.sequence.matrix import ABSENT, CODE_MASK, FIRST_INTERVAL, INTERVAL_MASK, NOT_A_NUMBER, UNKNOWN
from casewatch.checks.sequence.tables import VARIABLE
from casewatch.samples import numbered

_FLEETING = 0.5  # if more of the later cases have a value that the earlier ones lack, the values name nothing lasting
_RARE = 0.005  # new values alert by themselves if a smaller share of cases brings one
_RARE_IN_ALL = 0.015
_UNSEEN = 0.15  # cases' worth of new values that any window may just have missed
_PERIODS = 5
RESTLESS = 2.0
RESTLESS_TURNOVER = 0.1
_TAILS = np.array([0.15, 0.5, 1, 2, 4])  # edges past the outer eighths, in units of the span between those


@dataclass(frozen=True, slots=True)
class Fields:
    variables: Records  # without context models and gates yet
    edges: Floats
    symbols: Ints  # [event, variable]: what is counted
    fleeting: Bools
    notes: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Column:
    field: int
    symbols: Ints
    edges: Floats
    distinct: int
    novelty: float  # the share of later cases with a symbol that the earlier ones lack
    turnover: float
    singles: float  # an estimate of the share of cases that bring a new symbol


def plan_fields(traces: Traces) -> Fields:
    cases = traces.owners
    ranks, end_ranks = (
        np.argsort(np.argsort(traces.times[events], kind="stable"))
        for events in (traces.offsets[:-1], traces.offsets[1:] - 1)
    )
    later, profile = later_cases(traces)[cases], profile_fields(traces)
    steps = _column(-1, traces.activities + np.int64(1), np.zeros(0), cases, later)
    scored = profile.having(Role.CATEGORY, Role.CASE_KEY, Role.NUMBER)
    columns = [_field_column(traces, field, profile.roles[field], cases, later) for field in scored]
    # A field may depend on those before it. The finer one tells more about the coarser than the reverse.
    columns = [steps, *sorted(columns, key=lambda column: -column.distinct)]
    variables = np.zeros(len(columns), VARIABLE)
    variables["field"] = [column.field for column in columns]
    variables["edge_stop"] = np.cumsum([len(column.edges) for column in columns])
    variables["first_edge"][1:] = variables["edge_stop"][:-1]
    numeric = variables["edge_stop"] > variables["first_edge"]
    variables["mask"] = np.where(numeric, INTERVAL_MASK, CODE_MASK)
    sizes = [len(traces.vocabulary.values[column.field]) + 1 for column in columns[1:]]
    variables["known"] = np.where(numeric, np.iinfo(np.int64).max, [len(traces.vocabulary.activities), *sizes])
    variables["uniform"] = [1 / (max(column.distinct, len(column.edges)) + 2) for column in columns]
    variables["turnover"] = [column.turnover for column in columns]
    before = np.where(np.diff(cases, prepend=-1), 0, np.roll(steps.symbols, 1))
    unseen_before = (before == 0) & (traces.flags[cases] & MISSING_START > 0)
    tested = [(np.where(unseen_before, ABSENT, steps.symbols), before)]
    tested += [(column.symbols, steps.symbols) for column in columns[1:]]
    for at, (symbols, contexts) in enumerate(tested):
        unrest = _unrest(symbols, contexts, cases, ranks * _PERIODS // len(traces))
        # In a busy stream's window the oldest cases are the slow ones. A real change also shows in order of ending.
        if unrest > RESTLESS:
            unrest = min(unrest, _unrest(symbols, contexts, cases, end_ranks * _PERIODS // len(traces)))
        variables["unrest"][at] = unrest
    restless = variables["unrest"] > RESTLESS
    # Where staff or products come and go, a newcomer is to be expected even if the window shows none.
    variables["turnover"][1:] = np.maximum(variables["turnover"], RESTLESS_TURNOVER * restless)[1:]
    rates = np.maximum([column.singles for column in columns], variables["turnover"]) + _UNSEEN / len(traces)
    limits = np.full(len(columns), min(_RARE, _RARE_IN_ALL / len(columns)))
    limits[0] = _RARE
    variables["closed"] = (rates <= limits) & ~numeric
    symbols = np.array([traces.activities, *(column.symbols for column in columns[1:])], np.int64).T
    fleeting = np.array([column.novelty > _FLEETING for column in columns])
    variables["unrest"][1:][fleeting[1:]] = 1  # a date or a batch number moves on while the process stays the same
    return Fields(
        variables, np.concatenate([column.edges for column in columns]), symbols, fleeting, dict(profile.notes)
    )


def _field_column(traces: Traces, field: int, role: Role, cases: Ints, later: Bools) -> _Column:
    codes, numbers = traces.values[:, field].astype(np.int64), traces.numbers[:, field]
    if role is not Role.NUMBER:
        return _column(field, np.where(codes == UNTRACKED, UNKNOWN, codes + 1), np.zeros(0), cases, later)
    edges = _edges(numbers[~np.isnan(numbers)])
    intervals = np.where(np.isnan(numbers), NOT_A_NUMBER, FIRST_INTERVAL + np.searchsorted(edges, numbers))
    return _column(field, np.where(codes != MISSING, intervals, ABSENT), edges, cases, later)


def _column(field: int, symbols: Ints, edges: Floats, cases: Ints, later: Bools) -> _Column:
    filled = symbols > ABSENT
    size = int(symbols.max(initial=0)) + 1
    in_cases = np.bincount(distinct(cases[filled] * size + symbols[filled]) % size, minlength=size)
    earlier = np.bincount(symbols[filled & ~later], minlength=size) > 0
    tested = filled & later & earlier.any()
    new = tested & ~earlier[np.maximum(symbols, 0)]
    novelty = int(run_starts(cases[new]).sum()) / max(int(run_starts(cases[tested]).sum()), 1)
    # Turnover is a newcomer that stays. One that shows in a single case may be the very fault that we look for.
    changed = _changes(symbols, cases)
    staying = new & changed & ((in_cases[np.maximum(symbols, 0)] > 2) | (novelty > _FLEETING))
    turnover = staying.sum() / max((tested & changed).sum(), 1)
    singles = (0.5 ** (np.minimum(in_cases[in_cases > 0], 30) - 1)).sum() / (cases[-1] + 1)
    return _Column(field, symbols, edges, int((in_cases > 0).sum()), novelty, float(turnover), float(singles))


def _changes(symbols: Ints, cases: Ints) -> Bools:
    return run_starts(symbols) | run_starts(cases)


def _unrest(symbols: Ints, contexts: Ints, cases: Ints, periods: Ints) -> float:
    """Chi-squared a degree of freedom: whether, in each context, the symbols' shares differ between the periods."""
    filled = (symbols > ABSENT) & _changes(symbols, cases)
    pairs, pair = numbered(contexts[filled] << 32 | symbols[filled])
    once = distinct(cases[filled] << 32 | pair)  # a case that repeats itself is no trend
    cells = (once & CODE_MASK) * _PERIODS + periods[once >> 32]
    seen = np.bincount(cells, minlength=len(pairs) * _PERIODS).reshape(-1, _PERIODS)
    context = numbered(pairs >> 32)[1]
    totals = np.zeros((len(pairs), _PERIODS))
    np.add.at(totals, context, seen)
    totals = totals[context]
    shares = seen.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True)
    variances = totals * shares * (1 - shares)
    telling = (variances > 0.1) & (variances.sum(axis=1, keepdims=True) >= 3)
    squares = (seen - totals * shares)[telling] ** 2 / variances[telling]
    # Some steady cells are added, so that a few cannot pass for unrest by luck.
    return float((squares.sum() * _PERIODS / (_PERIODS - 1) + 20) / (len(squares) + 20))


def _edges(numbers: Floats) -> Floats:
    """Eighths, and ever wider tails. Those depend on the middle of the data alone, so outliers cannot stretch them."""
    inner = np.quantile(np.clip(numbers, -1e100, 1e100), np.arange(1, 8) / 8, method="nearest")
    low, high = inner[0], inner[-1]
    if low > 0:
        span = min(max(np.log(high / low), 0.1), 20)
        tails = np.concatenate((low * np.exp(-span * _TAILS), high * np.exp(span * _TAILS), [0, -1e-300]))
    else:
        span = high - low or float(np.abs(numbers - low).clip(max=1e100).mean()) or 1.0
        tails = np.concatenate((low - span * 4 * _TAILS**2, high + span * 4 * _TAILS**2, [np.nextafter(low, -np.inf)]))
    return distinct(np.concatenate((inner, tails)))
