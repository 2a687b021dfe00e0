"""CPU time, wall time and peak memory of a process with all its children."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from benchmarks.tables import print_table

PEERS = Path(__file__).with_name("peers.py")
QUIX_PYTHON = Path(sys.prefix) / "peers" / "bin" / "python"


@dataclass(frozen=True)
class Cost:
    events: int
    cpu: float
    wall: float
    megabytes: float

    @property
    def rate(self):
        return self.events / self.cpu

    def cells(self):
        return [f"{self.cpu:.2f}", f"{self.wall:.2f}", f"{self.megabytes:,.0f}"]


def family_usage(pid):
    """CPU seconds so far, ended children included, and the sum of the living processes' peak resident megabytes."""
    cpu = peak = 0
    parent = psutil.Process(pid)
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            cpu += sum(process.cpu_times()[:4])
            peak += peak_megabytes(process.pid)
    return cpu, peak


def peak_megabytes(pid):
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def _family_peak(pid):
    """It reads the kernel's own list of children, since psutil would search every process a hundred times a second."""
    children = []
    with suppress(OSError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return peak_megabytes(pid) + sum(map(_family_peak, children))


def timed(*command, events=0):
    """A command's whole cost, start-up included, and its last line of output."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _family_peak(process.pid))  # the child's own ru_maxrss starts at its parent's
            time.sleep(0.01)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read().decode()[-2000:]}")
        output.seek(max(output.seek(0, os.SEEK_END) - 1000, 0))
        return Cost(events, ended[2].ru_utime + ended[2].ru_stime, wall, peak), output.read().splitlines()[-1:]


def casewatch(*arguments, events=0):
    return timed(Path(sys.executable).with_name("casewatch"), *arguments, events=events)[0]


def peer(name, *arguments):
    """A peer's cost by its own stopwatch, so without what it does before starting that."""
    cost, (report,) = timed(QUIX_PYTHON if name.startswith("quix") else sys.executable, PEERS, name, *arguments)
    return replace(cost, **json.loads(report))


def table(title, heading, rows):
    print(f"\n### {title}")
    print_table(heading, rows)
