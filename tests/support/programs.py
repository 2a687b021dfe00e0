"""Outside programs that tests drive, and plain HTTP to those on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
import urllib.parse
import urllib.request
from contextlib import contextmanager

import pytest

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(*names):
    """The path of the first that is installed. Without one the test is skipped, or fails in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"there is no `{names[0]}` on the PATH")


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(*command, **options):
    """Killed when the block ends. If the block fails, its output is shown."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            yield process
        except BaseException:
            log.seek(0)
            print(f"--- {command[0]}\n{log.read()[-3000:]}")
            raise
        finally:
            process.kill()
            process.wait()


def get(url, **query):
    """The body, or None unless the answer is a success."""
    try:
        with _DIRECT.open(url + "?" * bool(query) + urllib.parse.urlencode(query), timeout=60) as response:
            return response.read()
    except OSError:
        return None


def get_json(url, **query):
    return json.loads(get(url, **query) or "null")
