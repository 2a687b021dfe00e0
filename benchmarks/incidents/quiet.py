"""Streams in which nothing is wrong."""

import numpy as np

from benchmarks.tables import header, row
from casewatch.events.files.reading import read_log
from casewatch.events.rows import in_time_order
from casewatch.offline.monitor import Monitor
from casewatch.settings import Settings
from casewatch.simulation.orders import RATE, START, Trouble, endless_orders, order_events
from tests.support.data import DATA
from tests.support.incidents import replayed, seconds_of

DAY = 86_400
DAYS, PEAK = 16, 0.25  # orders a second


def clock(times):
    """The hour and whether it is the weekend. The stream starts on a Monday at nine."""
    days, seconds = np.divmod(times + 9 * 3600, DAY)
    return seconds / 3600, days % 7 >= 5


def shop(times):
    hour, weekend = clock(times)
    return (0.55 - 0.45 * np.cos((hour - 3) * np.pi / 12)) * np.where(weekend, 0.5, 1)


def office(times):
    hour, weekend = clock(times)
    return np.where((hour >= 8) & (hour < 17.5) & ~weekend, 1, 0.03)


def rhythms():
    header(f"{DAYS} days", "Orders", "Incidents before the last day", "A halving at 11:10 on the last day opens within")
    start = (DAYS - 1) * DAY + 7800
    for rhythm in (shop, office):
        events, labels = order_events(DAYS * DAY, [Trouble("quiet", start, 7200)], 5, PEAK, rhythm)
        delays = [seconds_of(alert) - START / 1e6 - start for alert in replayed(events, verdicts=False).incidents()]
        later = [f"{delay / 60:.0f} minutes" for delay in delays if delay >= 0]
        row(rhythm.__name__, f"{len(labels):,}", len(delays) - len(later), ", ".join(later) or "missed")


def million():
    monitor, opened = Monitor(Settings()), []
    for events in endless_orders([], 7, RATE, START, "order-", 10**6):
        opened += replayed(events, monitor=monitor, finish=False, verdicts=False).incidents()
        if events.times[-1] > START + 1e12 / RATE:
            break
    print(f"\nIncidents among a million ordinary orders: {len(opened)}", *(each["data"]["summary"] for each in opened))


def real_logs():
    header("Real log", "Cases", "Cases that alert", "Incidents")
    summaries = []
    for path in sorted(DATA.glob("logs/*.xes.gz")):
        found, name = replayed(in_time_order(read_log(path, Settings()).events)), path.name.split(".")[0]
        row(
            f"`{name}`",
            f"{len(found.verdicts):,}",
            f"{len(found.alerting) / len(found.verdicts):.1%}",
            len(found.incidents()),
        )
        summaries += [f"- {name}: {alert['data']['summary']}" for alert in found.incidents()]
    print("", *summaries, sep="\n")
