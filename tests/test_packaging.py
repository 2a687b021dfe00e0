"""What a user installs works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.data import ROOT

PACKAGE = ROOT / "daemon" / "casewatch"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = {path for path in PACKAGE.rglob("*") if path.is_file() and "__pycache__" not in path.parts}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("casewatch/")}
    assert packed == {path.relative_to(PACKAGE.parent).as_posix() for path in files}


def test_the_installed_command_scores_a_log_outside_the_checkout(wheel, tmp_path):
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site := tmp_path / "site", wheel)
    for cache in PACKAGE.rglob("__pycache__"):  # spares compiling the kernels again
        shutil.copytree(cache, site / cache.relative_to(PACKAGE.parent), dirs_exist_ok=True)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import casewatch; print(casewatch.__file__)", **outside).startswith(str(site))
    run(site / "bin" / "casewatch", "simulate", "--cases", "150", "-o", "claims.csv", **outside)
    verdicts = run(site / "bin" / "casewatch", "score", "claims.csv", **outside).splitlines()
    assert len({json.loads(verdict)["case_id"] for verdict in verdicts}) == 150
