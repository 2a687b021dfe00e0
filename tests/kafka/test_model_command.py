import json

from casewatch.cli.main import main
from casewatch.model.file import read_model
from tests.support.daemon import Daemon, sets
from tests.support.streams import claims, keyed, write_model
from tests.support.topics import Follower, create_topic, send


def test_replicas_follow_discovery_and_a_rollback_and_a_restart_undoes_neither(bootstrap, name, tmp_path, capfd):
    def model(*arguments, status=0):
        found = main(["model", *map(str, arguments), "--bootstrap", bootstrap, "--name", name])
        out, err = capfd.readouterr()
        assert found == status, err
        return out or err

    def using(*daemons):
        return [daemon.metric("model_version") for daemon in daemons]

    topic, path = create_topic(bootstrap, name, 2), write_model(tmp_path / "small.json", cases=60)
    given, events = read_model(path).id, claims(1000)
    options = ["--model", path, *sets(model__refresh_cases=1000, discovery__effort=0.02, cases__idle_timeout="1000d")]
    with Daemon(bootstrap, name, topic, *options) as first, Daemon(bootstrap, name, topic, *options) as second:
        first.wait_for(lambda: first.metric("partitions_owned") == second.metric("partitions_owned") == 1, "sharing")
        send(bootstrap, topic, keyed(events))
        first.wait_for(lambda: min(using(first, second)) > 1, "a discovered model on both replicas")
        assert first.metric("leader") + second.metric("leader") == 1
        assert "Pinned" in model("pin")
        versions = [json.loads(line) for line in model("list").splitlines()]
        assert (versions[0]["id"], versions[0]["origin"], versions[-1]["origin"]) == (given, "given", "discovered")
        (pinned,) = [version["version"] for version in versions if version["status"] == "pinned"]
        assert f"Pinned version {pinned - 1} " in model("rollback")
        first.wait_for(lambda: using(first, second) == [pinned - 1] * 2, "the rollback")
        model("pin", given[:6])
        first.wait_for(lambda: using(first, second) == [1, 1], "the pin")
        send(bootstrap, topic, keyed(claims(50, prefix="next-", start=events[-1]["timestamp"] * 1000)))
        with Follower(bootstrap, f"{name}.cases") as cases:
            first.wait_for(lambda: len(cases.records()) >= 1050, "more verdicts")
            assert {each["model"] for each in cases.records() if each["case_id"].startswith("next-")} == {given}
        model("pin", "2")
        model("unpin")
        assert first.stop() == second.stop() == 0
    with Daemon(bootstrap, name, topic, *options) as restarted:
        assert restarted.wait_ready().metric("model_version") > 1
        assert restarted.metric("model_pinned") == 0 and "is not in use" in restarted.log()
    assert f"From version 1 ({given}) to version 2" in model("diff", "1", "2")
    model("export", "1", "-o", tmp_path / "out.json")
    assert (tmp_path / "out.json").read_bytes() == path.read_bytes()
    model("export", "-o", tmp_path / "out.pnml")
    assert "<pnml" in (tmp_path / "out.pnml").read_text()
    assert "there is no version 99" in model("pin", "99", status=2)
