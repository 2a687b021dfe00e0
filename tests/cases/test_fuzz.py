import os
import subprocess
import sys
from pathlib import Path


def test_hostile_streams_stay_within_every_array_and_lose_nothing(request):
    # Numba does not tell code with bounds checks from code without, so it needs a cache of its own.
    cache = request.config.cache.mkdir("bounds-checked")
    options = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "tests.cases.fuzz", "0", "12"]
    ran = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=os.environ | options, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ran.stdout.endswith("11 kinds of transition and closing; bounds checked: True\n")
