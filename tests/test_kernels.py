import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from casewatch.events.hashing import find, mix, mixed, table_of
from casewatch.events.packed import Texts

HASH = "from casewatch.events.packed import Texts; print(Texts.of(['a case']).hashes.tolist())"
# Permissions do not stop root, so writes are refused here: everywhere but under the first argument.
READ_ONLY = """
import os, sys
def refuse(event, given):
    writes = event == "os.mkdir" or (event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and not str(given[0]).startswith(sys.argv[1]):
        raise OSError(30, "Read-only file system")
sys.dont_write_bytecode = True
sys.addaudithook(refuse)
"""


def python(code, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    command = [sys.executable, "-W", "error", "-c", code, *arguments]
    ran = subprocess.run(command, env=inherited | environment, capture_output=True, text=True)
    assert ran.stdout == f"{Texts.of(['a case']).hashes.tolist()}\n", ran.stderr
    return ran.stderr


@pytest.mark.parametrize("mode", [0o700, 0o777])
def test_a_read_only_install_and_home_use_a_temporary_folder_unless_others_can_write_it(tmp_path, mode):
    folder = tmp_path / f"casewatch-{os.getuid()}"
    folder.mkdir()
    folder.chmod(mode)
    said = python(READ_ONLY + HASH, str(tmp_path), TMPDIR=str(tmp_path))
    assert bool(list(folder.rglob("*.nbc"))) == (mode == 0o700) == ("NUMBA_CACHE_DIR" not in said)


def test_assembly_and_hashes_run_without_jit():
    python("from tests.cases import fuzz; fuzz.fuzz(1);" + HASH, NUMBA_DISABLE_JIT="1")


def test_a_table_finds_just_its_keys():
    keys = np.array([5, -3, 2**62, 0, *range(64, 6400, 64)])
    found = numba.njit(lambda table, keys: [(find(table, key), mix(key)) for key in keys])
    assert found(table_of(keys[1:]), keys) == list(enumerate(mixed(keys).tolist(), -1))


def test_of_two_processes_that_need_a_kernel_at_once_only_one_compiles_it(tmp_path):
    # Each waits for the other to be ready, so that both find the folder empty.
    meet = f"import os, time, casewatch.events.packed; os.mkdir(f'{tmp_path}/at{{os.getpid()}}')\n"
    meet += f"while sum(name[:2] == 'at' for name in os.listdir('{tmp_path}')) < 2: time.sleep(0.01)\n"
    tell = "; import sys, casewatch.events.hashing as h; sys.stderr.write(str(len(h._hash.stats.cache_misses)))"
    with ThreadPoolExecutor() as threads:
        said = threads.map(lambda _: python(meet + HASH + tell, NUMBA_CACHE_DIR=str(tmp_path)), range(2))
    assert sorted(said) == ["0", "1"]
