from tests.deploy.local_compose import SERVICES, LocalCompose
from tests.support.programs import get_json
from tests.support.topics import create_topic


def bring_up(compose):
    """Every service but Grafana, each after those that it depends on."""
    compose.start_kafka()
    compose.start_monitoring()
    compose.wait_listening("9092")
    check = SERVICES["kafka"]["healthcheck"]["test"]  # kafka-topics.sh is not among the broker's jars
    topic, partitions = (check[check.index(flag) + 1] for flag in ("--topic", "--partitions"))
    create_topic(compose.address["9092"], topic, int(partitions))
    compose.start_casewatch("simulator")
    compose.start_casewatch("casewatch")
    compose.wait_healthy("casewatch")
    compose.start_casewatch("forwarder")


def test_the_compose_commands_carry_simulated_events_to_prometheus(java, tmp_path):
    with LocalCompose(tmp_path) as compose:
        bring_up(compose)
        compose.wait_for(lambda: compose.query("casewatch_events_total > 0"), "events in Prometheus")
        assert get_json(f"http://{compose.address['8464']}/view.json")["problem"] is None
        compose.processes["casewatch"].terminate()
        assert compose.processes["casewatch"].wait(120) == 0
