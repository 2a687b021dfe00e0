"""Every metric, one line each. `python -m tests.telemetry.reference` writes docs/metrics.md's tables from them."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from casewatch.settings.alerts import Kind
from casewatch.verdicts.records import AlertType, ClosedBy, short_type


class Series(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()
    # Prometheus misses the first rise of a counter that does not begin at 0, so these label values are there at once.
    known: Iterable[str | tuple[str, ...]] = ()


_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 1.0)
_MOMENTS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0)
_HOURS, _DAYS = 3600.0, 86400.0
_LIFETIMES = (
    *(0.1, 1.0, 10.0, 60.0, 300.0, 900.0, _HOURS, 4 * _HOURS, 12 * _HOURS),
    *(days * _DAYS for days in (1, 2, 4, 7, 14, 30, 60, 120, 365, 1095)),
)
_CAUSES = (
    *("empty", "message-size", "not-json", "avro", "not-an-object", "nesting", "envelope", "attributes", "mapping"),
    *("missing-field", "text-length", "timestamp", "end-flag", "limit", "protobuf"),
)
_CASE_ALERTS = [short_type(name) for name in get_args(AlertType) if ".case." in name]
_ALERTS = [(short_type(name), "none") for name in get_args(AlertType)]
_ALERTS += [(name, kind) for name in _CASE_ALERTS for kind in get_args(Kind)]

COUNTERS = {
    "events": Series("Events taken into a case."),
    "duplicate_events": Series("Events dropped because their event_id had been seen."),
    "late_events": Series("Events that came after the reorder grace and were put in their place."),
    "forwarded_events": Series("Events sent through the repartition topic. 0 for input keyed by case."),
    "expired_messages": Series("Messages that Kafka deleted before they were read."),
    "dead_letters": Series("Messages that were not usable events.", ("cause",), known=_CAUSES),
    "cases_closed": Series("Verdicts. A case that reopens counts again.", ("closed_by",), known=get_args(ClosedBy)),
    "cases_scored": Series("Verdicts with a score."),
    "cases_anomalous": Series("Verdicts that are anomalous."),
    "alerts": Series("Alerts, by their type's last word and strongest deviation.", ("type", "kind"), known=_ALERTS),
    "alerts_suppressed": Series("Alerts withheld: suppressed, rejected or held back.", ("type",), known=_CASE_ALERTS),
    "deviations": Series("The strongest deviation of each anomalous verdict.", ("activity", "kind")),
    "forgotten_cases": Series("Closed cases dropped to stay within the memory for them."),
    "transactions": Series("Kafka transactions.", ("outcome",), known=("committed", "aborted")),
    "restores": Series("Partitions restored from the state topic."),
    "snapshots": Series("Snapshots of a partition's state written."),
    "discoveries": Series("Attempts to discover a model.", ("outcome",), known=("adopted", "rejected", "failed")),
    "model_changes": Series("Times that a model replaced another. Every replica counts each."),
    "filtered_messages": Series("Messages that a filter dropped, or that changed no status. They are no dead letters."),
    "trim_failures": Series("Failed attempts to delete old records of the pipeline's own topics."),
    "input_rewinds": Series("Times that an input partition was found truncated or recreated."),
}
HISTOGRAMS = {
    "case_score": Series("Anomaly scores of closed cases.", buckets=_SHARES),
    "case_bcd": Series("Behaviour consistency of closed cases.", buckets=_SHARES),
    "case_acd": Series("Attribute consistency of closed cases.", buckets=_SHARES),
    "case_icd": Series("Integrated consistency of closed cases.", buckets=_SHARES),
    "case_duration_seconds": Series("From a closed case's first event to its last.", buckets=_LIFETIMES),
    "batch_duration_seconds": Series("Decoding and scoring one batch of messages.", buckets=_MOMENTS),
    "commit_duration_seconds": Series("Writing and committing one transaction.", buckets=_MOMENTS),
    "latency_seconds": Series("From the Kafka timestamp of a transaction's first message to its commit.", (), _MOMENTS),
    "restore_duration_seconds": Series("From being assigned a partition to scoring it.", buckets=_MOMENTS),
    "discovery_duration_seconds": Series("One attempt to discover a model.", buckets=_MOMENTS),
}
# A pipeline's value is the sum over its replicas.
SUMMED_GAUGES = {
    "open_cases": Series("Open cases."),
    "dormant_cases": Series("Closed cases that are kept in case they wake."),
    "state_bytes": Series("Memory that the cases take."),
    "lag_messages": Series("Messages and forwarded events not yet scored. Absent while the broker cannot be reached."),
    "partitions_owned": Series("Partitions assigned."),
    "partitions_restoring": Series("Assigned partitions that are being restored."),
    "detector_partitions": Series("Partitions on which each detector is in use.", ("detector",)),
    "ready": Series("1 while /readyz passes."),
    "leader": Series("1 on the replica that rediscovers."),
    "memory_budget_bytes": Series("Memory that the cases may take."),
    "held_events": Series("Forwarded events that wait for another input partition."),
    "rule_cases": Series("Cases that kept a rule, broke it or are pending.", ("rule", "severity", "outcome")),
    "rule_state_dropped": Series("Unique values and deadlines dropped early for lack of memory.", ("what",)),
    "incidents_open": Series("Open incidents. Only the leader reports them.", ("kind",)),
    "incident_cases": Series("Cases in open incidents."),
}
# A pipeline's value is the highest among its replicas.
HIGHEST_GAUGES = {
    "input_silent": Series("1 while the input is unusually silent."),
    "answered_alerts": Series("Alerts whose answer holds: acknowledged, confirmed or rejected.", ("answer",)),
    "confirmed_alerts_ratio": Series("The share confirmed, of alerts confirmed or rejected. Absent before the first."),
    "limit": Series("The value of each setting under limits.", ("limit",)),
    "fullest_partition_open_cases": Series("Open cases in the partition that has the most."),
    "overflowed_fields": Series("Attributes past limits.values, in the partition that has the most."),
    "model_info": Series("1 for the model in use.", ("model", "miner")),
    "model_version": Series("Its number in `casewatch model list`."),
    "model_age_seconds": Series("Time since it was published."),
    "model_fitting_cases_ratio": Series("The share of its training cases that its process graph allows."),
    "model_fitness": Series("Its process graph's fitness on them."),
    "model_precision": Series("Its process graph's precision on them."),
    "model_size": Series("The size of its process graph."),
    "model_training_cases": Series("Cases that it learned from."),
    "model_pinned": Series("1 while a model is pinned."),
    "model_refreshing": Series("1 unless the model is pinned or model.refresh is false."),
    "build_info": Series("1 for this release.", ("version",)),
    "unmatched_names": Series("1 while a control names what no event here has had. Take the lowest.", ("kind", "name")),
    "open_cases_memory_ratio": Series("Open cases' share of the fullest partition's budget. At 1 it sheds."),
}
GAUGES = SUMMED_GAUGES | HIGHEST_GAUGES
