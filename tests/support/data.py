"""The public logs, which are not part of the project."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CASEWATCH_DATA", ROOT.parent / "shared" / "data"))


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not under CASEWATCH_DATA")
    return DATA / name
