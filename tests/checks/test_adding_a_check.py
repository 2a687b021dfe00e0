import os
import shutil
from pathlib import Path

import casewatch
from tests.support.daemon import Daemon, sets
from tests.support.topics import Follower, create_topic, send


def orders(*case_ids, start):
    steps = ("order", "pay", "ship")
    return [
        (case, {"case_id": case, "activity": step, "timestamp": start + 3 * number + at, "end": step == "ship"})
        for number, case in enumerate(case_ids)
        for at, step in enumerate(steps)
    ]


def test_a_new_file_and_one_line_give_a_check_that_alerts_and_survives_a_restart(bootstrap, name, tmp_path):
    checks = shutil.copytree(Path(casewatch.__file__).parent, tmp_path / "daemon" / "casewatch") / "checks"
    shutil.copy(Path(__file__).with_name("toy.py"), checks)
    with (checks / "registry.py").open("a") as registry:
        registry.write("from casewatch.checks.toy import ToyCheck; CHECKS.append(ToyCheck)\n")
    copy = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "daemon"), os.environ.get("PYTHONPATH", "")])}
    topic, options = create_topic(bootstrap, name), sets(cases__reorder_grace=0, model__refresh=False)

    with Follower(bootstrap, f"{name}.alerts") as alerts:

        def told(daemon, case, start):
            send(bootstrap, topic, orders(case, start=start))
            (alert,) = daemon.wait_for(lambda: [one for one in alerts.records() if one.get("subject") == case], case)
            return alert["data"]["deviations"][0]

        with Daemon(bootstrap, name, topic, *options, environment=copy) as daemon:
            send(bootstrap, topic, orders(*map(str, range(120)), start=1_767_600_000))
            daemon.wait_for(lambda: "using model" in daemon.log(), "the first model")
            before = told(daemon, "toy 1", 1_767_600_360)
        assert before["check"] == "toy" and before["summary"].startswith("a toy, unlike the 1")
        with Daemon(bootstrap, name, topic, *options, environment=copy) as daemon:
            assert told(daemon, "toy 2", 1_767_600_363) == before
            assert daemon.metric("discoveries_total") == 0
