"""Every metric's name, labels and meaning. docs/metrics.md lists the same."""

from typing import NamedTuple


class Series(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99, 1.0)
_MOMENTS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0)
_HOURS, _DAYS = 3600.0, 86400.0
_LIFETIMES = (
    *(0.1, 1.0, 10.0, 60.0, 300.0, 900.0, _HOURS, 4 * _HOURS, 12 * _HOURS),
    *(days * _DAYS for days in (1, 2, 4, 7, 14, 30, 60, 120, 365, 1095)),
)

COUNTERS = {
    "events": Series("Events taken into a case."),
    "duplicate_events": Series("Events dropped because their event_id had been seen."),
    "late_events": Series("Events that came after the reorder grace and were put in their place."),
    "forwarded_events": Series("Events sent through the repartition topic to the owner of their case."),
    "expired_messages": Series("Messages that Kafka deleted before they were read."),
    "dead_letters": Series("Messages that were not usable events.", ("cause",)),
    "cases_closed": Series("Verdicts published.", ("closed_by",)),
    "cases_scored": Series("Verdicts with a score."),
    "cases_anomalous": Series("Verdicts that are anomalous."),
    "alerts": Series("Alerts published, by the kind of their strongest deviation.", ("type", "kind")),
    "alerts_suppressed": Series("Alerts that the settings accept, or that were held back in a storm.", ("type",)),
    "deviations": Series("The strongest deviation of each anomalous verdict.", ("activity", "kind")),
    "forgotten_cases": Series("Closed cases dropped to stay within limits.dormant_bytes."),
    "transactions": Series("Kafka transactions.", ("outcome",)),
    "restores": Series("Partitions restored from the state topic."),
    "snapshots": Series("Snapshots of a partition's state written."),
    "discoveries": Series("Attempts to discover a model.", ("outcome",)),
    "model_changes": Series("Times that another model came into use."),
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
GAUGES = {
    "open_cases": Series("Open cases."),
    "dormant_cases": Series("Closed cases that are kept in case they wake."),
    "fullest_partition_open_cases": Series("Open cases in the partition that has the most."),
    "state_bytes": Series("Memory that the cases take."),
    "overflowed_fields": Series("Attributes past limits.values, in the partition that has the most."),
    "limit": Series("The value of each setting under limits.", ("limit",)),
    "lag_messages": Series("Messages in this replica's input partitions that it has yet to read."),
    "partitions_owned": Series("Partitions assigned to this replica."),
    "partitions_restoring": Series("Assigned partitions that are being restored."),
    "ready": Series("1 while /readyz passes."),
    "leader": Series("1 on the replica that rediscovers."),
    "input_silent": Series("1 on the leader while the input is unusually silent."),
    "detector_partitions": Series("Partitions on which each detector is in use.", ("detector",)),
    "model_info": Series("1 for the model in use.", ("model", "miner")),
    "model_version": Series("The number of the model in use, counted from 1."),
    "model_age_seconds": Series("Time since the model in use was published."),
    "model_fitness": Series("Fitness of the model's process graph on its training cases."),
    "model_precision": Series("Precision of the model's process graph on its training cases."),
    "model_size": Series("Size of the model's process graph."),
    "model_training_cases": Series("Cases that the model learned from."),
    "model_pinned": Series("1 while a model is pinned."),
    "model_refreshing": Series("1 unless the model is pinned or model.refresh is false."),
    "build_info": Series("1 for this release.", ("version",)),
}
