import os

import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.executor import Executor
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training.learning import learn, train
from casewatch.worker import ChildError, Worker


def test_a_second_process_does_not_change_the_model():
    traces = traces_of(simulate(300, seed=1)[0], Settings())
    with Worker() as worker:
        executor = Executor(worker)
        assert executor.start(os.getpid)() == worker.pid
        assert learn(traces, Settings(), None, None, executor)[0].id == train(traces, Settings()).id


def test_a_job_that_fails_runs_once_and_keeps_its_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr("casewatch.executor._import_libraries", os.getpid)
    runs = tmp_path / "runs"
    with Worker() as worker, pytest.raises(ChildError, match="ZeroDivisionError") as raised:
        Executor(worker).start(exec, f"open({str(runs)!r}, 'a').write('x'); 1 / 0")()
    assert runs.read_text() == "x"
    assert 'File "<string>", line 1' in raised.value.__notes__[0]
