"""The deployment files, checked by their own tools."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from casewatch.kafka.clients import user_properties
from casewatch.settings import load_settings
from deploy.grafana.generate import dashboard_files
from tests.support.programs import output_of, program

CHART = "deploy/helm/casewatch"
LEAST = {"settings": {"kafka": {"bootstrap": "kafka:9092", "input": "events"}}}


def test_the_dashboards_are_up_to_date():
    for path, text in dashboard_files().items():
        assert path.read_text() == text, "run: python -m deploy.grafana.generate"


def test_every_rule_passes_a_promtool_case_and_has_a_runbook_entry():
    promtool, folder = program("promtool"), Path("deploy/prometheus")
    output_of(promtool, "check", "config", folder / "prometheus.yml")
    output_of(promtool, "test", "rules", folder / "rules.test.yml")
    groups, cases = (yaml.safe_load((folder / name).read_text()) for name in ("rules.yml", "rules.test.yml"))
    rules = [rule for group in groups["groups"] for rule in group["rules"]]
    fired = {check["alertname"] for case in cases["tests"] for check in case["alert_rule_test"] if check["exp_alerts"]}
    entries = set(re.findall(r"^## (Casewatch\w+)", Path("docs/runbook.md").read_text(), re.MULTILINE))
    assert {rule["alert"] for rule in rules} == fired == entries
    assert all(rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}" for rule in rules)


def test_compose_pins_images_binds_loopback_and_mounts_what_exists():
    services = json.loads(output_of(program("docker-compose"), "config", "--format", "json"))["services"]
    assert {"kafka", "casewatch", "simulator", "prometheus", "alertmanager", "grafana"} <= set(services)
    for service in services.values():
        assert service["read_only"] if "build" in service else re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" and service["healthcheck"] for port in service.get("ports", []))
        assert all(Path(mount["source"]).is_dir() for mount in service.get("volumes", []) if mount["type"] == "bind")


def rendered(values, tmp_path):
    (file := tmp_path / "values.json").write_text(json.dumps(values))
    output_of(program("helm"), "lint", "--strict", CHART, "--values", file)
    manifests = yaml.safe_load_all(output_of(program("helm"), "template", "claims", CHART, "--values", file))
    found = {(each["kind"], each["metadata"]["name"].removeprefix("casewatch-claims")): each for each in manifests}
    (config := tmp_path / "casewatch.toml").write_text(found["ConfigMap", ""]["data"]["casewatch.toml"])
    return found, config


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_chart_with_everything_on_is_valid_and_its_settings_load(tmp_path):
    values = {
        "settings": {
            "kafka": LEAST["settings"]["kafka"] | {"properties": {"sasl.username": "u", "linger.ms": 5}},
            "limits": {"open_cases": 3_000_000},
            "metrics": {"port": 9000},
            "suppress": [{"kind": "skip", "until": "2030-01-31"}],
        },
        "secret": {"name": "kafka", "kafkaProperties": {"sasl.password": "password"}},
        "forwarders": {"chat": ["--webhook", "@/etc/casewatch/secret/url", "--min-score", 0.9]},
        "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
        "volumes": [{"name": "model", "configMap": {"name": "drawn"}}],
        "volumeMounts": [{"name": "model", "mountPath": "/model"}],
    }
    found, config = rendered(values, tmp_path)
    monitor = found.pop(("ServiceMonitor", ""))["spec"]  # a custom resource, which has no schema here
    for manifest in found.values():
        kubernetes_validate.validate(manifest, "1.30", strict=True)

    service, pod = found["Service", ""], found["Deployment", ""]["spec"]["template"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    forwarder = found["Deployment", "-chat"]["spec"]["template"]
    for selector in (service["spec"]["selector"], found["PodDisruptionBudget", ""]["spec"]["selector"]["matchLabels"]):
        assert selector.items() <= pod["metadata"]["labels"].items()
        assert not selector.items() <= forwarder["metadata"]["labels"].items()

    (container,) = pod["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert container["args"] == ["run", "--config", f"{mounts['settings']}/casewatch.toml"]
    assert container["image"] == f"casewatch:{version('casewatch')}"
    (tmp_path / "password").write_text("hunter2")
    config.write_text(config.read_text().replace(mounts["secret"], str(tmp_path)))
    settings = load_settings(config)
    assert (settings.name, settings.limits.open_cases, settings.suppress[0].until.year) == ("claims", 3_000_000, 2030)
    assert settings.metrics.port == container["ports"][0]["containerPort"] == 9000
    assert user_properties(settings) == {"sasl.username": "u", "sasl.password": "hunter2", "linger.ms": "5"}


def test_the_chart_needs_only_a_broker_and_a_topic(tmp_path):
    found, config = rendered(LEAST, tmp_path)
    assert {kind for kind, _ in found} == {"ConfigMap", "Deployment", "Service", "PodDisruptionBudget"}
    assert load_settings(config).kafka.input == "events"
    with pytest.raises(AssertionError, match=r"set settings\.kafka\.bootstrap"):
        output_of(program("helm"), "template", "claims", CHART)
