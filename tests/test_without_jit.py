"""Every kernel also runs as plain Python, so that a debugger can step through it."""

import os
import subprocess
import sys

from tests.support.data import ROOT

SCRIPT = """
from casewatch.cases.whole_log import traces_of
from casewatch.training.learning import train
from tests.support.cases import settings_with
from tests.support.engines import STEPS, case, in_order, traffic, watching

settings = settings_with(discovery__effort=0.02)
engine = watching(train(traces_of(in_order(traffic(110, every=1500)), settings), settings))
outputs = engine.process(in_order(traffic(2), case("bad", STEPS[:2] + STEPS[3:]))), engine.finish()
print(*(alert.data.summary for output in outputs for alert in output.alerts), sep="\\n")
"""


def test_learning_and_watching_give_the_same_alert_without_compilation():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, cwd=ROOT, env=environment)
    said = "'approve' was skipped before 'pay'; all 110 cases with 'pay' have 'approve' before it"
    assert done.stdout.splitlines() == [said, said], done.stderr
