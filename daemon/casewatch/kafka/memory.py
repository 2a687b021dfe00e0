"""How much memory a replica has, and giving freed memory back to the system."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from casewatch.settings import Settings

# What is not cases: in each replica the interpreter, the clients' queues and a batch; and once, discovery's process.
_REPLICA_BYTES, _DISCOVERY_BYTES = 600_000_000, 500_000_000
_LEAST_SHARE = 0.15  # of a limit that is too small for those

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def memory_limit(settings: Settings, root: Path = Path("/")) -> int:
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return settings.limits.memory_bytes or min([machine, *_cgroup_limits(root)])


def case_budget(settings: Settings) -> int:
    """For all the engines of one replica."""
    limit, workers = memory_limit(settings), settings.kafka.workers
    return int(max(limit - _DISCOVERY_BYTES - workers * _REPLICA_BYTES, _LEAST_SHARE * limit) / workers)


def return_free_memory() -> None:
    """glibc would keep all that a backlog, a snapshot or a restore once needed."""
    if _malloc_trim:
        _malloc_trim(0)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of our group and of all above it, in either version. A container may see its own as the topmost."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
                group = PurePosixPath(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # "max"
                        yield int((root / "sys/fs/cgroup" / mount / folder / name).read_text())
