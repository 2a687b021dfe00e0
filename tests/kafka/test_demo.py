import json
import signal
import subprocess

from tests.support.daemon import CASEWATCH


def test_the_demo_prints_explained_alerts_and_stops_on_ctrl_c():
    with subprocess.Popen([*CASEWATCH, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            # On a slow machine the bug's incident, which needs no model, comes before any case's alert.
            alert = next((each for each in map(json.loads, demo.stdout) if ".case." in each["type"]), None)
        finally:
            demo.send_signal(signal.SIGINT)
        log = demo.communicate()[1]
    assert alert and alert["data"]["summary"], log
    assert demo.returncode == 0 and "Traceback" not in log, log
