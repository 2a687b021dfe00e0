"""Which cases have used which values, for `unique`. Claims may come in any order, and blame the same events."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from casewatch.arrays import Bools, Codes, Ints, Records, run_starts

_TEXT = np.dtypes.StringDType()
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_Claim = tuple[int, str, int, int]  # its time, case, expiry and partition


class Claims(msgspec.Struct):
    """Events that `unique` applies to. Part of the stored state format."""

    keys: Ints  # a hash of the rule and the values
    times: Ints
    expiries: Ints  # the last time at which another case may not use the key
    partitions: Codes
    case_ids: list[str]

    def take(self, rows: Ints) -> "Claims":
        case_ids = list(map(self.case_ids.__getitem__, rows.tolist()))
        return Claims(self.keys[rows], self.times[rows], self.expiries[rows], self.partitions[rows], case_ids)


class Duplicate(msgspec.Struct, frozen=True, array_like=True):
    """An event whose values an earlier case had. Part of the stored state format."""

    key: int
    time: int
    partition: int
    case_id: str
    earlier_case_id: str
    earlier_time: int


class _Run(NamedTuple):
    """Claims in the order of their keys."""

    keys: Ints
    times: Ints
    expiries: Ints
    partitions: Codes
    case_ids: Records

    def take(self, rows: Ints | Bools) -> "_Run":
        return _Run._make(column[rows] for column in self)

    def listed(self) -> list[_Claim]:
        columns = (self.times, self.case_ids, self.expiries, self.partitions)
        return list(zip(*(column.tolist() for column in columns), strict=True))


class Ledger:
    """A few sorted runs, each at least twice the size of the next. Only a key that repeats is handled singly."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._contested: dict[int, list[_Claim]] = {}  # a cache of what the runs hold

    def __len__(self) -> int:
        return sum(len(run.keys) for run in self._runs)

    def add(self, claims: Claims) -> list[tuple[int, Duplicate]]:
        """The duplicates that come to light, each with the claim that shows it. A claim that is known shows none."""
        order = claims.keys.argsort(kind="stable")
        keys = claims.keys[order]
        repeats = ~run_starts(keys)
        repeats[:-1] |= repeats[1:]
        for run in self._runs:
            repeats |= run.keys.take(run.keys.searchsorted(keys), mode="clip") == keys
        new = _Run(claims.keys, claims.times, claims.expiries, claims.partitions, np.array(claims.case_ids, _TEXT))
        found, is_new, rows = [], np.ones(len(keys), np.bool_), np.sort(order[repeats])
        for row, key, claim in zip(rows.tolist(), new.keys[rows].tolist(), new.take(rows).listed(), strict=True):
            known = self._claims_of(key)
            at = bisect_left(known, claim[:2])
            if at < len(known) and known[at][:2] == claim[:2]:
                is_new[row] = False
            else:
                known.insert(at, claim)
                found += [(row, duplicate) for duplicate in _duplicates(key, known, at)]
        self._append(new.take(order[is_new[order]]))
        return found

    def expire(self, before: int, most: int) -> int:
        """Drops what expired before a time. Returns how many more, the oldest, had to go to leave `most`."""
        if not self._runs:
            return 0
        run = _merged(self._runs)
        run = run.take(run.expiries >= before)
        if dropped := max(len(run.keys) - most, 0):
            run = run.take(np.sort(run.times.argsort(kind="stable")[dropped:]))
        self._runs, self._contested = [], {}
        self._append(run)
        return dropped

    def claims(self) -> list[Claims]:
        return [Claims(run.keys, run.times, run.expiries, run.partitions, run.case_ids.tolist()) for run in self._runs]

    def _append(self, run: _Run) -> None:
        while self._runs and len(self._runs[-1].keys) < 2 * len(run.keys):
            run = _merged([self._runs.pop(), run])
        if len(run.keys):
            self._runs.append(run)

    def _claims_of(self, key: int) -> list[_Claim]:
        if key not in self._contested:
            spans = [(run, np.arange(*(run.keys.searchsorted(key, side) for side in _SIDES))) for run in self._runs]
            self._contested[key] = sorted(
                claim for run, rows in spans if len(rows) for claim in run.take(rows).listed()
            )
        return self._contested[key]


def _merged(runs: Sequence[_Run]) -> _Run:
    run = _Run(*map(np.concatenate, zip(*runs, strict=True)))
    return run.take(run.keys.argsort(kind="stable"))


def _duplicates(key: int, known: list[_Claim], at: int) -> Iterator[Duplicate]:
    """The new claim itself, and those right after it. Any later one has a nearer claim of another case before it."""
    time, case_id, expiry, partition = known[at]
    earlier = next((known[before] for before in range(at - 1, -1, -1) if known[before][1] != case_id), None)
    if earlier and time <= earlier[2]:
        yield Duplicate(key, time, partition, case_id, earlier[1], earlier[0])
    for after in range(at + 1, len(known)):
        later_time, later_case_id, _, later_partition = known[after]
        if later_time > expiry or later_case_id == case_id or later_case_id != known[at + 1][1]:
            break
        yield Duplicate(key, later_time, later_partition, later_case_id, case_id, time)
