"""Values outside an activity's profile, which cost a case ACD, and how few training events had one."""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Floats, Ints
from casewatch.cases.traces import Steps, Traces
from casewatch.checks.consistency.profile import FIRST_VALUE, Profile
from casewatch.checks.consistency.scoring import Mismatches
from casewatch.checks.contract import Deviation
from casewatch.checks.words import MOST_EXPECTED, quoted, series, so_few


@dataclass(frozen=True, slots=True)
class StrayCounts:
    events: Ints  # by activity
    strays: Ints  # [activity, column]: those of them outside the profile


def _listed(profile: Profile) -> Mismatches:
    """Only where the profile lists values. The ends of a range are merely the furthest seen so far."""
    return Mismatches(profile, ~profile.free & np.isnan(profile.ranges[:, :, 0]))


def count_strays(profile: Profile, traces: Traces) -> StrayCounts:
    events, columns = _listed(profile).among(traces.activities, traces.values, traces.numbers)
    strays = np.zeros(profile.free.shape, np.int64)
    np.add.at(strays, (traces.activities[events], columns), 1)
    return StrayCounts(np.bincount(traces.activities, minlength=len(strays)), strays)


class Strays:
    def __init__(self, profile: Profile, counts: StrayCounts) -> None:
        self._profile, self._counts, self._mismatches = profile, counts, _listed(profile)
        # Each listed value was once new too, as Witten and Bell argue, so a long list is easily left.
        listed = np.bincount(profile.allowed >> 32, minlength=counts.strays.size).reshape(counts.strays.shape)
        self._surprise = np.log((counts.events[:, None] + 1) / np.maximum(counts.strays + listed, 1))

    def screen(self, steps: Steps, above: float) -> Ints:
        events, columns = self._mismatches.among(steps.activities[:, 0], steps.values[:, 0], steps.numbers)
        return events.compress(self._surprise[steps.activities[events, 0], columns] > above)

    def judge(self, traces: Traces) -> tuple[Floats, Ints]:
        """Each case's greatest surprise, and its event * columns + column."""
        events, columns = self._mismatches.among(traces.activities, traces.values, traces.numbers)
        surprise = self._surprise[traces.activities[events], columns]
        order = np.argsort(-surprise, kind="stable")[::-1]  # the last to be written stays
        cases = traces.offsets.searchsorted(events[order], "right") - 1
        scores, cells = np.zeros(len(traces)), np.zeros(len(traces), np.int64)
        scores[cases], cells[cases] = surprise[order], (events * self._surprise.shape[1] + columns)[order]
        return scores, cells

    def explain(self, traces: Traces, case: int, cell: int, score: float) -> Deviation:
        profile, vocabulary = self._profile, traces.vocabulary
        event, column = divmod(cell, len(profile.fields))
        activity, field = traces.activities.item(event), profile.fields.item(column)
        codes = profile.allowed[profile.allowed >> 32 == activity * len(profile.fields) + column] & 0xFFFF_FFFF
        usual = [vocabulary.values[field][code - FIRST_VALUE] for code in codes.tolist() if code >= FIRST_VALUE]
        code, name, step = traces.values.item(event, field), vocabulary.fields[field], vocabulary.activities[activity]
        observed = vocabulary.values[field][code] if code >= 0 else None
        has = f"no {name}" if code == -1 else f"another {name}" if observed is None else f"{name} {quoted(observed)}"
        counted = so_few(self._counts.strays.item(activity, column), self._counts.events.item(activity))
        others = f"have any but {series(list(map(quoted, usual)), 'or', MOST_EXPECTED)}" if usual else "have one"
        return Deviation(
            kind="attribute",
            position=event - traces.offsets.item(case),
            activity=step,
            field=name,
            observed=observed,
            expected=usual[:MOST_EXPECTED],
            score=score,
            summary=f"{quoted(step)} has {has}; {counted} {quoted(step)} steps {others}",
        )
