"""A replica's gauges of its engines."""

from collections import Counter

from casewatch.engine.partition import Engine
from casewatch.telemetry.tally import Key


def engine_gauges(engines: list[Engine]) -> dict[Key, float]:
    open_cases = [engine.open_cases for engine in engines]
    detectors = Counter({"half-space-trees": 0, "isolation-forest": 0, "none": 0})
    detectors.update(engine.detector or "none" for engine in engines)
    return {
        ("open_cases",): sum(open_cases),
        ("fullest_partition_open_cases",): max(open_cases, default=0),
        ("dormant_cases",): sum(engine.dormant_cases for engine in engines),
        ("state_bytes",): sum(engine.memory_bytes for engine in engines),
        ("open_cases_memory_ratio",): max((engine.fullness for engine in engines), default=0),
        ("overflowed_fields",): max((engine.overflowed_fields for engine in engines), default=0),
        **{("detector_partitions", name): count for name, count in detectors.items()},
    }
