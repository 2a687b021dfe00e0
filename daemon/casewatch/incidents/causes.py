"""The few attribute values, or pairs of them, that set some cases apart from the others.

As in MacroBase's DIFF, a cause must be common among those cases and raise their odds. It must also be more than the
best of so many candidates would give by chance, and more than that value always did.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from casewatch.arrays import Bools, Floats, Ints
from casewatch.cases.traces import Traces
from casewatch.cases.vocabulary import MISSING
from casewatch.checks.fields import Role, profile_fields
from casewatch.checks.words import quoted
from casewatch.verdicts.records import Cause, Condition

_MOST_CAUSES = 3
_FEWEST_CASES = 4
_LEAST_SHARE = 0.2
_LEAST_ODDS_RATIO = 3.0
_CHANCE = 4.0  # nats beyond the best of all fields
_FEWEST_FIELDS = 20  # that chance is reckoned with
_TIE = 2.0  # nats within which two causes cannot be told apart
_PAIRED = 16  # of the best conditions
_CUTS = np.arange(1, 20) / 20
_FEWEST_EARLIER, _STANDARD_ERRORS = 10, 2.0


class _Candidate(NamedTuple):
    conditions: tuple[Condition, ...]
    words: str
    holds: Bools


def find_causes(traces: Traces, events: Ints, shows: Bools, earlier: Bools | None = None) -> list[Cause]:
    """Each of `events` stands for its case as it then was, and `shows` marks those to explain.

    The `earlier` ones are from before the trouble. They only tell what was usual.
    """
    earlier = np.zeros_like(shows) if earlier is None else earlier
    during = ~earlier
    if min(np.count_nonzero(shows & during), np.count_nonzero(~shows & during)) < _FEWEST_CASES:
        return []
    singles = list(_conditions(traces, events, shows & during))
    bar = math.log(max(len(traces.vocabulary.fields), _FEWEST_FIELDS)) + _CHANCE
    causes: list[_Candidate] = []
    rest = during
    while len(causes) < _MOST_CAUSES and (best := _best(singles, shows, rest, earlier, bar)):
        causes += best
        rest = rest & ~best[0].holds
    return [_told(cause, shows, during) for cause in causes[:_MOST_CAUSES]]


def _best(singles: list[_Candidate], shows: Bools, among: Bools, earlier: Bools, bar: float) -> list[_Candidate]:
    """The best cause among some cases, and after it any that they cannot tell from it."""
    ranked = sorted(((_evidence(one.holds, shows, among), one) for one in singles), key=lambda pair: -pair[0])
    by_field: dict[str, tuple[float, _Candidate]] = {}
    for evidence, one in ranked:
        by_field.setdefault(one.conditions[0].field, (evidence, one))
    scored = list(by_field.values())
    # There are many more pairs than values, so a pair pays for having been picked.
    for (_, first), (_, second) in combinations(scored[:_PAIRED], 2):
        words, holds = f"{first.words} and {second.words}", first.holds & second.holds
        pair = _Candidate(first.conditions + second.conditions, words, holds)
        scored.append((_evidence(holds, shows, among) - bar + _TIE, pair))
    scored.sort(key=lambda pair: -pair[0])
    clear = [pair for pair in scored if pair[0] > 0 and _stands_out(pair[1].holds, shows, among, earlier)]
    if not clear or clear[0][0] < bar:
        return []
    most, best = clear[0]
    if len(best.conditions) == 1:
        followers = _followers(best, [one for _, one in by_field.values()], bar)
        _, best = max(clear, key=lambda pair: pair[0] + _TIE * math.log1p(followers[pair[1].conditions]))
    tied = (one for evidence, one in clear if len(one.conditions) == 1 and evidence > max(most - _TIE, bar))
    return [best, *(one for one in tied if one is not best)]


def _followers(best: _Candidate, singles: list[_Candidate], bar: float) -> Counter[tuple[Condition, ...]]:
    """Among the values that go with the best, how many go most closely with each.

    A few troubled cases cannot tell a value from its copies, but all the cases show which one the others follow.
    What drives other fields is the likelier to drive the trouble too.
    """
    everywhere = np.ones_like(best.holds)
    kin = [one for one in singles if _evidence(one.holds, best.holds, everywhere) > 2 * bar]
    if len(kin) < 3:
        return Counter()
    closeness = np.corrcoef([one.holds for one in kin]) - 2 * np.eye(len(kin))
    return Counter(kin[at].conditions for at in closeness.argmax(axis=1))


def _table(holds: Bools, shows: Bools, among: Bools) -> tuple[int, int, int, int]:
    """Cases with the value that show the trouble, and that do not; then the same without the value."""
    with_it, troubled = holds & among, shows & among
    both, having, showing = (int(np.count_nonzero(each)) for each in (with_it & shows, with_it, troubled))
    return both, having - both, showing - both, int(np.count_nonzero(among)) - having - showing + both


def _evidence(holds: Bools, shows: Bools, among: Bools) -> float:
    """The log likelihood ratio of two shares against one, or 0 if the value goes with less trouble."""
    a, b, c, d = _table(holds, shows, among)

    def information(*counts: int) -> float:
        return sum(count * math.log(count) for count in counts if count)

    if a * d <= b * c:
        return 0.0
    return information(a, b, c, d, a + b + c + d) - information(a + b, c + d, a + c, b + d)


def _log_odds_ratio(table: tuple[int, int, int, int]) -> tuple[float, float]:
    """And its variance."""
    a, b, c, d = (count + 0.5 for count in table)
    return math.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d


def _stands_out(holds: Bools, shows: Bools, among: Bools, earlier: Bools) -> bool:
    now, before = _table(holds, shows, among), _table(holds, shows, earlier)
    (ratio, variance), (usual, doubt) = _log_odds_ratio(now), _log_odds_ratio(before)
    fewest = max(_FEWEST_CASES, _LEAST_SHARE * np.count_nonzero(shows & ~earlier))
    if now[0] < fewest or ratio < math.log(_LEAST_ODDS_RATIO):
        return False
    # A value that always went with this outcome is no cause, however many more cases have it now.
    was_known = before[0] + before[2] >= _FEWEST_EARLIER and before[0] > 0
    return not was_known or ratio - usual >= _STANDARD_ERRORS * math.sqrt(variance + doubt)


def _conditions(traces: Traces, events: Ints, troubled: Bools) -> Iterator[_Candidate]:
    vocabulary, profile = traces.vocabulary, profile_fields(traces)
    cases = np.searchsorted(traces.offsets, events, "right") - 1
    for column in profile.having(Role.CATEGORY, Role.NUMBER):
        # Many attributes are sent once, or when they change. So it is the case's latest value, or else its first.
        field, given = vocabulary.fields[column], np.flatnonzero(traces.values[:, column] != MISSING)
        first, stop = given.searchsorted(traces.offsets[cases]), given.searchsorted(traces.offsets[cases + 1])
        at = given.take(np.maximum(given.searchsorted(events, "right") - 1, first), mode="clip")
        if profile.roles[column] is Role.NUMBER:
            yield from _ranges(field, np.where(first < stop, traces.numbers[at, column], np.nan))
            continue
        codes = np.where(first < stop, traces.values[at, column], MISSING)
        counts = np.bincount(codes[troubled & (codes >= 0)])
        for code in np.flatnonzero(counts >= _LEAST_SHARE * np.count_nonzero(troubled)).tolist():
            value = vocabulary.values[column][code]
            yield _Candidate((Condition(field, value),), f"{field} {quoted(value)}", codes == code)


def _ranges(field: str, numbers: Floats) -> Iterator[_Candidate]:
    if len(known := numbers[~np.isnan(numbers)]):
        for cut in sorted({float(f"{cut:.2g}") for cut in np.quantile(known, _CUTS)}):
            for words, holds in ((f"at least {cut:,.10g}", numbers >= cut), (f"under {cut:,.10g}", numbers < cut)):
                yield _Candidate((Condition(field, words),), f"{field} {words}", holds)


def _told(cause: _Candidate, shows: Bools, among: Bools) -> Cause:
    a, b, c, d = _table(cause.holds, shows, among)
    share, others, (first, *second) = a / (a + c), b / (b + d), cause.conditions
    summary = f"{percent(share)} have {cause.words}, against {percent(others)} of the rest"
    return Cause(first.field, first.value, round(share, 3), round(others, 3), summary, next(iter(second), None))


def percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.01 else f"{share:.0%}"
