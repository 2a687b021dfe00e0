"""Stopping on a signal."""

import signal
import threading
from typing import Any


def stop_on_signals(*signals: signal.Signals) -> threading.Event:
    """The first signal asks for a clean stop. A second one ends the process at once, which loses nothing either."""
    stop = threading.Event()

    def handle(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop.set).start()  # the interrupted thread may hold the event's lock

    for number in signals:
        signal.signal(number, handle)
    return stop
