"""`python -m deploy.grafana.generate` writes the dashboards."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
)

from deploy.grafana.panels import (
    PIPELINE,
    SOURCE,
    chart,
    figure,
    grid,
    highest,
    in_range,
    mean,
    quantiles,
    ranking,
    rate,
    series,
    total,
)


def process_rows() -> dict[str, list[Any]]:
    anomalous, scored = series("cases_anomalous_total"), series("cases_scored_total")
    deviations, stalled = series("deviations_total"), series("alerts_total", 'type="stalled"')
    strongest = "Each anomalous case counts once, by its strongest deviation."
    consistency = {f"{PIPELINE} {name.upper()}": mean(f"case_{name}") for name in ("bcd", "acd", "icd")}
    quality = {f"{PIPELINE} {name}": highest(series(f"model_{name}")) for name in ("fitness", "precision")}
    incidents = {"{{pipeline}} {{kind}}": total(series("incidents_open"), "kind")}
    fitting = {PIPELINE: highest(series("model_fitting_cases_ratio"))}
    controls = {"Applied": total(series("rule_cases"), "rule", "severity")} | {
        outcome.title(): total(series("rule_cases", f'outcome="{outcome}"'), "rule", "severity")
        for outcome in ("kept", "broken", "pending")
    }
    return {
        "Incidents and controls": [
            chart("Open incidents", incidents, "short", "`casewatch incidents list` gives their causes."),
            grid("Controls", controls, "For each declared rule, all cases so far."),
        ],
        "In this time range": [
            figure("Cases closed", in_range(series("cases_closed_total")), about="One that reopens counts again."),
            figure("Anomalous cases", in_range(anomalous)),
            figure("Anomaly rate", f"{in_range(anomalous)} / ({in_range(scored)} > 0)", "percentunit"),
            figure("Stalled cases", in_range(stalled), about="Silent far longer than their last step usually takes."),
            figure("Suppressed alerts", in_range(series("alerts_suppressed_total")), about="Accepted by the settings."),
            figure("Open cases now", total(series("open_cases"))),
        ],
        "What goes wrong": [
            chart("Anomaly rate", {PIPELINE: f"{rate(anomalous)} / ({rate(scored)} > 0)"}, "percentunit"),
            ranking("Kinds of deviation", "{{kind}} ({{pipeline}})", in_range(deviations, "kind"), strongest),
            ranking(
                "Activities that deviate most",
                "{{activity}} ({{pipeline}})",
                in_range(deviations, "activity"),
                strongest,
            ),
            chart("Anomalous cases an hour", {"{{pipeline}} {{kind}}": f"3600 * {rate(deviations, 'kind')}"}, "short"),
            chart("Stalls an hour", {PIPELINE: f"3600 * {rate(stalled)}"}, "short"),
            chart(
                "Alerts an hour", {"{{pipeline}} {{type}}": f"3600 * {rate(series('alerts_total'), 'type')}"}, "short"
            ),
        ],
        "How cases run": [
            chart(
                "Consistency with the model",
                consistency,
                "percentunit",
                "Means over closed cases: behaviour (BCD), attributes (ACD), and both together (ICD).",
            ),
            chart("Case duration", quantiles("case_duration_seconds", 50, 90), "s", "From first event to last."),
            chart("Open cases", {PIPELINE: total(series("open_cases"))}, "short"),
        ],
        "Answers": [
            chart(
                "Answered alerts",
                {"{{pipeline}} {{answer}}": highest(series("answered_alerts"), "answer")},
                "short",
                span=12,
            ),
            chart(
                "Share confirmed",
                {PIPELINE: highest(series("confirmed_alerts_ratio"))},
                "percentunit",
                "Of the alerts that were confirmed or rejected.",
                span=12,
            ),
        ],
        "The model": [
            chart("Cases that fit the graph", fitting, "percentunit", "Of those that it learned from.", span=6),
            chart(
                "Model quality",
                quality,
                "percentunit",
                "Fitness: how much of the real behaviour it allows. Precision: how much of what it allows is real.",
                span=6,
            ),
            chart("Cases that it learned from", {PIPELINE: highest(series("model_training_cases"))}, "short", span=6),
            chart("Model age", {PIPELINE: highest(series("model_age_seconds"))}, "s", span=6),
        ],
    }


def operator_rows() -> dict[str, list[Any]]:
    events, lag, dead = series("events_total"), total(series("lag_messages")), series("dead_letters_total")
    replica = "{{pipeline}} {{instance}} {{worker}}"
    irregular = {
        f"{PIPELINE} {name}": rate(series(f"{name}_events_total")) for name in ("late", "duplicate", "forwarded")
    }
    fullest = series("open_cases_memory_ratio")
    memory = {
        f"{PIPELINE} {name}": total(series(f"{of}_bytes"))
        for name, of in (("held", "state"), ("budget", "memory_budget"))
    }
    return {
        "Now": [
            figure("Ready replicas", total(series("ready"))),
            figure("Events a second", rate(events)),
            figure("Lag", lag, about="Messages not yet read."),
            figure("Dead letters in this time range", in_range(dead)),
            figure("Incidents open now", total(series("incidents_open"))),
            figure("Fullest partition", highest(fullest), "percentunit", "Its open cases, of the memory for them."),
        ],
        "Flow": [
            chart("Events a second", {PIPELINE: rate(events)}, "short"),
            chart("Lag", {PIPELINE: lag}, "short", "Messages not yet read."),
            chart("Latency", quantiles("latency_seconds", 50, 99), "s", "From a message's Kafka timestamp to commit."),
            chart("Dead letters a second", {"{{pipeline}} {{cause}}": rate(dead, "cause")}, "short"),
            chart("Late, duplicate and forwarded events a second", irregular, "short"),
            chart(
                "Time to score a batch, and to commit",
                {f"{PIPELINE} {step}": mean(f"{step}_duration_seconds") for step in ("batch", "commit")},
                "s",
            ),
        ],
        "State": [
            chart("Memory for cases", memory, "bytes"),
            chart(
                "Cases held",
                {f"{PIPELINE} {state}": total(series(f"{state}_cases")) for state in ("open", "dormant")},
                "short",
            ),
            chart(
                "Partitions",
                {f"{PIPELINE} {state}": total(series(f"partitions_{state}")) for state in ("owned", "restoring")},
                "short",
            ),
            figure("Restores in this time range", in_range(series("restores_total")), about="Of one partition each."),
            figure("Mean time to restore", _mean_so_far("restore_duration_seconds"), "s", "Since the replicas began."),
            figure("Aborted transactions", in_range(series("transactions_total", 'outcome="aborted"'))),
            figure("Open cases shed", in_range(series("cases_closed_total", 'closed_by="case-limit"'))),
            figure("Closed cases forgotten", in_range(series("forgotten_cases_total"))),
            figure("Messages expired unread", in_range(series("expired_messages_total"))),
        ],
        "Discovery and detectors": [
            ranking(
                "Discoveries in this time range",
                "{{outcome}} ({{pipeline}})",
                in_range(series("discoveries_total"), "outcome"),
                "A rejected model did worse than the one in use.",
            ),
            chart("Mean time to discover", {PIPELINE: _mean_so_far("discovery_duration_seconds")}, "s"),
            chart(
                "Partitions by detector",
                {"{{pipeline}} {{detector}}": total(series("detector_partitions"), "detector")},
                "short",
            ),
        ],
        "Replicas": [
            chart("Cores", {replica: rate(series("process_cpu_seconds_total"), "instance", "worker")}, "short"),
            chart("Memory", {replica: total(series("process_resident_memory_bytes"), "instance", "worker")}, "bytes"),
            chart("Events a second, by replica", {replica: rate(events, "instance", "worker")}, "short"),
        ],
    }


def _mean_so_far(histogram: str) -> str:
    """For something too rare to have a rate."""
    return f"{total(series(f'{histogram}_sum'))} / ({total(series(f'{histogram}_count'))} > 0)"


def _dashboard(uid: str, title: str, rows: dict[str, list[Any]]) -> dict[str, Any]:
    pipelines = dashboard.QueryVariable("pipeline").label("Pipeline").datasource(SOURCE)
    pipelines.query("label_values(casewatch_build_info, pipeline)").refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    pipelines.multi(True).include_all(True).all_value(".+").current(VariableOption(True, "All", "$__all"))
    others = dashboard.DashboardLink("casewatch").type(DashboardLinkType.DASHBOARDS).tags(["casewatch"])
    builder = dashboard.Dashboard(title).uid(uid).tags(["casewatch"]).time("now-30m", "now").refresh("10s")
    builder.tooltip(DashboardCursorSync.CROSSHAIR).link(others.include_vars(True).keep_time(True))
    builder.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    builder.with_variable(pipelines)
    opened, drift = series("alerts_total", 'type="opened"'), series("alerts_total", 'type="drift"')
    marks = (
        ("Incident", "red", opened),
        ("Drift", "orange", drift),
        ("Model change", "blue", series("model_changes_total")),
    )
    for name, colour, selector in marks:
        mark = dashboard.AnnotationQuery().name(name).icon_color(colour).datasource(SOURCE).enable(True)
        builder.annotation(mark.expr(highest(f"increase({selector}[$__rate_interval])") + " > 0"))
    for row, panels in rows.items():
        builder.with_row(dashboard.Row(row))
        for panel in panels:
            builder.with_panel(panel)
    built: dict[str, Any] = json.loads(JSONEncoder().encode(builder.build()))
    for number, panel in enumerate(built["panels"], 1):
        panel["id"] = number
    for mark in built["annotations"]["list"]:  # the SDK lacks the Prometheus data source's own options
        mark |= {"titleFormat": mark["name"], "textFormat": PIPELINE, "step": "15s"}
    return built


def dashboard_files() -> dict[Path, str]:
    dashboards = {
        "process": _dashboard("casewatch-process", "casewatch: the process", process_rows()),
        "operations": _dashboard("casewatch-operations", "casewatch: operations", operator_rows()),
    }
    folder = Path(__file__).parent / "dashboards"
    return {folder / f"{name}.json": json.dumps(built, indent=1) + "\n" for name, built in dashboards.items()}


if __name__ == "__main__":
    for path, text in dashboard_files().items():
        path.write_text(text)
