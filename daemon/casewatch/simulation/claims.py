"""The insurance-claim process of the consistency paper: its steps, who does them, with what and when.

The paper gives the order of the steps, the roles, most resources and the manager's Friday. The payment, the delays,
the amounts and the channels are made up. Clocks show UTC.
"""

from dataclasses import dataclass

import numpy as np

from casewatch.arrays import Bools, Codes, Ints
from casewatch.cases.traces import offsets_of
from casewatch.checks.timing.calendar import DAY, EVERY_DAY, weekdays
from casewatch.simulation.anomalies import FOREIGN_ACTIVITIES, CodedCases

HOUR = DAY // 24
_WEEKDAYS, _FRIDAY = 0b1_1111, 0b1_0000


@dataclass(frozen=True, slots=True)
class Step:
    activity: str
    users: tuple[str, ...]
    resource: str | None
    delay: tuple[float, float]  # the fewest and most hours after the step before until it is due
    days: int = _WEEKDAYS
    hours: tuple[int, int] = (8, 17)


_CLERKS, _ASSESSORS = ("clerk-1", "clerk-2", "clerk-3"), ("assessor-1", "assessor-2")
_MANAGERS, _ACCOUNTANTS = ("manager-1", "manager-2"), ("accountant-1", "accountant-2")
STEPS = (
    Step("customer report", ("client",), "certifications", (1, 8), EVERY_DAY, (0, 24)),
    Step("case acceptance", _CLERKS, "archive", (1, 8)),
    Step("public assessment", _ASSESSORS, "loggers", (4, 48)),
    Step("damage evaluation", _ASSESSORS, "evaluation", (4, 48)),
    Step("check details", _CLERKS, "check", (2, 30)),
    Step("loss verification", _ASSESSORS, "quoted price", (2, 30)),
    Step("case handling", _MANAGERS, "client", (1, 4), _FRIDAY),
    Step("failed", _MANAGERS, None, (1, 4), _FRIDAY),
    Step("payment", _ACCOUNTANTS, "bank transfer", (48, 168)),
    Step("case closure", _CLERKS, "archive", (24, 168)),
)
_REPORT, _ACCEPT, _ASSESS, _EVALUATE, _CHECK, _VERIFY, _HANDLE, _FAIL, _PAY, _CLOSE = range(len(STEPS))
_EVALUATED_SHARE, _FAILED_SHARE = 0.4, 0.25
EVENTS_A_CASE = 8 - _FAILED_SHARE

# Indexed by activity code, so the foreign activities, whose codes are negative, come last.
_ALL = (*STEPS, *(Step(name, (), None, (1, 8)) for name in FOREIGN_ACTIVITIES))
ACTIVITIES = np.array([step.activity for step in _ALL], object)
USERS = np.array(list(dict.fromkeys(user for step in STEPS for user in step.users)), object)
RESOURCES = np.array([*dict.fromkeys(step.resource for step in STEPS if step.resource), None], object)
CHANNELS = np.array(["web form", "mobile app", "telephone"], object)
_FIRST_USERS = np.array([USERS.tolist().index(step.users[0]) for step in STEPS])
_USER_COUNTS = np.array([len(step.users) for step in STEPS])
_RESOURCE_CODES = np.array([RESOURCES.tolist().index(step.resource) if step.resource else -1 for step in STEPS])
_SOONEST, _LATEST = (np.array([step.delay for step in _ALL]) * HOUR).astype(np.int64).T
_OPENS, _CLOSES = (np.array([step.hours for step in _ALL], np.int64) * HOUR).T
_DAYS = np.array([step.days for step in _ALL])
# [activity, weekday]: the days from then until the activity's next working day. Weekday 7 is Monday again.
_WAITS = np.array([[min(d for d in range(7) if days >> (day + d) % 7 & 1) for day in range(8)] for days in _DAYS])


def draw_cases(case_ids: list[str], random: np.random.Generator) -> CodedCases:
    """Claims that follow the process. Their fields are the user and the resource."""
    paths = np.tile([_REPORT, _ACCEPT, _ASSESS, _CHECK, _VERIFY, _HANDLE, _PAY, _CLOSE], (len(case_ids), 1))
    paths[random.random(len(paths)) < _EVALUATED_SHARE, 2] = _EVALUATE
    paths[random.random(len(paths)) < _FAILED_SHARE, 5:7] = _FAIL, -1
    activities = paths[paths >= 0]
    users = _FIRST_USERS[activities] + random.integers(_USER_COUNTS[activities])
    values = np.column_stack((users, _RESOURCE_CODES[activities])).astype(np.int32)
    return CodedCases(case_ids, offsets_of((paths >= 0).sum(axis=1)), activities.astype(np.int32), values)


def draw_delays(activities: Codes, random: np.random.Generator) -> Ints:
    delays: Ints = random.integers(_SOONEST[activities], _LATEST[activities])
    return delays


def is_working_time(activities: Codes, times: Ints) -> Bools:
    clock = times % DAY
    working: Bools = (_WAITS[activities, weekdays(times // DAY)] == 0) & (clock >= _OPENS[activities])
    working &= clock < _CLOSES[activities]
    return working


def when_done(activities: Codes, due: Ints, random: np.random.Generator) -> Ints:
    """A step that falls due outside its hours is done at any time of its next working day."""
    tomorrow = due % DAY >= _CLOSES[activities]
    day = due // DAY + tomorrow + _WAITS[activities, weekdays(due // DAY) + tomorrow]
    postponed = day * DAY + random.integers(_OPENS[activities], _CLOSES[activities])
    return np.where(is_working_time(activities, due), due, postponed)
