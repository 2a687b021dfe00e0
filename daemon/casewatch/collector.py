"""Keeps Python's garbage collector out of work that makes millions of objects and next to no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collector() -> Iterator[None]:
    """It would walk them all again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():  # this makes them old without a walk, unless the program has frozen its own
                gc.freeze()
                gc.unfreeze()
            gc.enable()
