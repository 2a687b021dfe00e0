"""`python -m tests.deploy.image` follows the Dockerfile in a folder, then runs the Compose services from the result.

It needs no container engine. It takes minutes, since it installs every dependency and compiles every kernel.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.deploy.local_compose import LocalCompose
from tests.deploy.test_compose import bring_up
from tests.support.broker import fetch_jars
from tests.support.programs import get_json, output_of

HOME = "/opt/casewatch"
STEPS = re.findall(r"^([A-Z]+) (.*)", Path("Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)
ENVIRONMENT = dict(text.split("=") for step, text in STEPS if step == "ENV" and not text.startswith("PATH"))

# A process that believes itself on another CPU, to show that the cache does not depend on this one.
_ANOTHER_CPU = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name = lambda: "k8"
llvm.get_host_cpu_features = lambda: llvm.FeatureMap()
"""


def build(root):
    source, home = root / "src", root / HOME[1:]
    source.mkdir()
    allowed = re.findall(r"^!(.*)", Path(".dockerignore").read_text(), re.MULTILINE)
    for step, text in STEPS:
        if step == "RUN":
            command = re.sub(r"^python", shlex.quote(sys.executable), text).replace(HOME, str(home))
            subprocess.run(command, shell=True, check=True, cwd=source, env=os.environ | ENVIRONMENT)
        elif step == "COPY" and not text.startswith("--from"):
            *paths, target = text.split()
            for path in paths:
                assert path in allowed, f".dockerignore leaves out {path}"
                if Path(path).is_dir():
                    shutil.copytree(path, source / target, ignore=shutil.ignore_patterns("__pycache__"))
                else:
                    shutil.copy(path, source / target)
    shutil.rmtree(source)  # the final stage has none of it
    return home


def uncompiled_kernels(home):
    (package,) = home.glob("venv/lib/*/site-packages/casewatch")
    cached = [path.name for path in home.glob("cache/*/*.nbi")]
    return [
        f"{path.relative_to(package)}: {name}"
        for path in package.rglob("*.py")
        for name in re.findall(r"^@(?:lean_)?kernel\ndef (\w+)", path.read_text(), re.MULTILINE)
        if not any(file.startswith(f"{path.stem}.{name}_") for file in cached)
    ]


def contents(folder):
    return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def run_services(root, home):
    """Until an alert has reached Alertmanager, and again after a restart. Gives the files that Numba had to write."""
    for folder in ("tmp", "compose", "elsewhere"):
        (root / folder).mkdir()
    (root / "elsewhere/sitecustomize.py").write_text(_ANOTHER_CPU)
    variables = ENVIRONMENT | {"HOME": "/nonexistent", "TMPDIR": root / "tmp", "PYTHONPATH": root / "elsewhere"}
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), home / "bin/casewatch"]
    fetch_jars()
    with LocalCompose(root / "compose", command) as compose:
        bring_up(compose)
        alerts = f"http://{compose.address['9093']}/api/v2/alerts"
        compose.wait_for(lambda: get_json(alerts, filter='alertname="CasewatchCaseDeviating"'), "a forwarded alert")
        compose.processes["casewatch"].terminate()
        compose.processes["casewatch"].wait()
        stopped = time.time()
        compose.start_casewatch("casewatch")
        compose.wait_healthy("casewatch")
        resumed = f"casewatch_cases_scored_total > 50 and process_start_time_seconds > {stopped - 5}"
        compose.wait_for(lambda: compose.query(resumed), "verdicts after the restart")
    (used,) = (root / "tmp").glob("casewatch-*")
    return sorted(map(str, contents(used).keys() - contents(home / "cache").keys()))


def main():
    with tempfile.TemporaryDirectory(prefix="casewatch-image-") as folder:
        home = build(root := Path(folder))
        built = contents(home)
        problems = [f"not compiled by the build: {kernel}" for kernel in uncompiled_kernels(home)]
        output_of("chmod", "-R", "a-w", home)
        problems += [f"compiled at run time: {file}" for file in run_services(root, home)]
        problems += [f"written outside /tmp: {path}" for path, _ in contents(home).items() - built.items()]
        output_of("chmod", "-R", "u+w", home)
    print(
        f"{HOME} holds {sum(built.values()) / 1e6:,.0f} MB", *problems or ["nothing was compiled at run time"], sep="\n"
    )
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
