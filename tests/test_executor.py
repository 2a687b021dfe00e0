import os

import pytest

from casewatch.cases.whole_log import traces_of
from casewatch.executor import Helper
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate
from casewatch.training.learning import learn, train
from casewatch.worker import Worker


def test_a_second_process_changes_neither_the_model_nor_a_failure():
    traces = traces_of(simulate(300, seed=1)[0], Settings())
    with Worker() as worker:
        helper = Helper(worker)
        assert helper.start(os.getpid)() == worker.pid
        assert learn(traces, Settings(), helper=helper)[0].id == train(traces, Settings()).id
        with pytest.raises(ZeroDivisionError):
            helper.start(divmod, 1, 0)()
