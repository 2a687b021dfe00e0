"""Stopping on a signal, whatever the main thread is doing."""

import logging
import os
import signal
import threading
import time

log = logging.getLogger(__name__)

GRACE_SECONDS = 15.0  # half of what Kubernetes allows


def stop_on_signals(*signals: signal.Signals, impatient: bool = True) -> threading.Event:
    """The first signal asks for a clean stop. The end of the grace ends the process, which loses nothing either.

    So does a second signal, if `impatient`. A worker may well get one from its parent and one from the system.
    """
    stop, (heard, wakeup) = threading.Event(), os.pipe()
    os.set_blocking(wakeup, False)
    # Python runs a handler only between the main thread's instructions, but writes to this descriptor at once.
    signal.set_wakeup_fd(wakeup)
    for number in signals:
        signal.signal(number, lambda *_: None)

    def next_signal() -> int:
        while (number := os.read(heard, 1)[0]) not in signals:
            pass
        return number

    def end_after_the_grace() -> None:
        time.sleep(GRACE_SECONDS)
        log.warning("still busy %g s after the signal; stopping at once", GRACE_SECONDS)
        os._exit(0)

    def listen() -> None:
        next_signal()
        stop.set()
        threading.Thread(target=end_after_the_grace, name="grace", daemon=True).start()
        if impatient:
            os._exit(128 + next_signal())

    threading.Thread(target=listen, name="signals", daemon=True).start()
    return stop
