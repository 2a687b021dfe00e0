"""Gives freed memory back to the system. glibc would keep all that a backlog, a snapshot or a restore once needed."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def return_free_memory() -> None:
    if _malloc_trim:
        _malloc_trim(0)
