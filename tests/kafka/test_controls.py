import json
import signal
from contextlib import ExitStack

import pandas as pd

from tests.support import audits
from tests.support.controls import standing_alerts
from tests.support.daemon import Daemon, sets
from tests.support.topics import Follower, create_topic, send


def test_controls_find_what_pandas_finds_on_six_partitions_through_kills(bootstrap, name, tmp_path):
    purchases, sepsis = audits.purchases(), audits.sepsis()
    expected = audits.purchase_breaches(purchases) | audits.sepsis_breaches(sepsis)
    # A partition's clock is the median of its last few cases, so these bring each to the end of the log.
    last = pd.DataFrame({"case_id": [f"last{n}" for n in range(120)], "activity": "close the books"})
    log = pd.concat([sepsis, purchases, last.assign(timestamp=purchases.timestamp.max())])
    lines = log.sort_values("timestamp", kind="stable").to_json(orient="records", lines=True, date_format="iso")
    messages = [(json.loads(line)["case_id"], line) for line in lines.splitlines()]
    (config := audits.write_config(tmp_path)).write_text(config.read_text() + '[[suppress]]\nactivity = "Pay"\n')
    options = ["--config", config, *sets(kafka__snapshot_bytes=300_000, kafka__properties__session__timeout__ms=3000)]
    topic, part = create_topic(bootstrap, name, 6), len(messages) // 3 + 1

    with ExitStack() as stack:
        alerts = stack.enter_context(Follower(bootstrap, f"{name}.alerts"))
        daemons = [stack.enter_context(Daemon(bootstrap, name, topic, *options)) for _ in range(2)]
        for daemon in daemons:
            daemon.wait_for(lambda daemon=daemon: daemon.metric("partitions_owned") == 3, "its share")
        for start in (0, part):
            send(bootstrap, topic, messages[start : start + part], partitioner="murmur2_random")
        for kill in range(2):
            victim = daemons[kill]
            victim.wait_for(lambda victim=victim: victim.metric("events_total"), "some events")
            assert victim.stop(signal.SIGKILL) == -signal.SIGKILL
            if not kill:
                survivor = stack.enter_context(Daemon(bootstrap, name, topic, *options))
                send(bootstrap, topic, messages[2 * part :], partitioner="murmur2_random")
        survivor.wait_for(lambda: survivor.metric("rule_cases", outcome="broken") == len(expected), "every breach")
        survivor.wait_for(lambda: survivor.metric("rule_cases", rule="paid once") == 3843, "every payment")
        assert survivor.metric("restores_total") >= 6
        assert standing_alerts(alerts.drain().records()) == expected
        assert len({alert["id"] for alert in alerts.records()}) == len(alerts.records())

        send(bootstrap, topic, messages[-1:], partitioner="murmur2_random")
        survivor.wait_for(lambda: survivor.metric("unmatched_names", kind="suppression"), "the unmatched name")
        assert "the suppression 'Pay' matches nothing" in survivor.log()
