from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from casewatch.checks.timing.calendar import week_minutes

SPRING_FORWARD = 1_774_746_000  # 2026-03-29T01:00:00Z, in Europe


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"])
@pytest.mark.parametrize("reach", [10**5, 10**9])
def test_the_time_of_week_is_what_the_zone_s_clocks_show(zone, reach):
    seconds = SPRING_FORWARD + np.append(np.random.default_rng(0).integers(-2 * reach, reach, 300), [-1, 0])
    clocks = [datetime.fromtimestamp(second, ZoneInfo(zone)) for second in seconds.tolist()]
    expected = [(clock.weekday() * 24 + clock.hour) * 60 + clock.minute for clock in clocks]
    assert week_minutes(seconds * 10**6, zone).tolist() == expected


def test_a_time_beyond_any_calendar_does_not_disturb_the_others():
    assert week_minutes(np.array([-(2**62), SPRING_FORWARD * 10**6, 2**62]), "Europe/Paris")[1] == (6 * 24 + 3) * 60
