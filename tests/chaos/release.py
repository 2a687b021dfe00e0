"""The last release, from git."""

import os
import tarfile
import tempfile
from pathlib import Path

from tests.support.java import CACHE, run

RELEASE = "aeeef9e834456e41f35839e2768cb38b6585c96d"


def released_environment():
    """In it, `python -m casewatch` is that release. It is kept, so that its kernels are compiled only once."""
    folder = CACHE / f"release-{RELEASE[:7]}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            run(["git", "archive", "-o", f"{scratch}/code.tar", RELEASE, "daemon"], cwd=Path(__file__).parents[2])
            with tarfile.open(f"{scratch}/code.tar") as archive:
                archive.extractall(f"{scratch}/code", filter="data")
            Path(scratch, "code").rename(folder)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "daemon"), os.environ.get("PYTHONPATH")]))}
