import json
import signal
import subprocess

from tests.support.daemon import CASEWATCH


def test_the_demo_prints_explained_alerts_and_stops_on_ctrl_c():
    with subprocess.Popen([*CASEWATCH, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            alert = json.loads(demo.stdout.readline() or demo.stderr.read())
        finally:
            demo.send_signal(signal.SIGINT)
        log = demo.communicate()[1]
    assert alert["type"].startswith("casewatch.case.") and alert["data"]["summary"]
    assert demo.returncode == 0 and "Traceback" not in log, log
