"""The process map."""

from collections import Counter

import msgspec


class TrafficMap(msgspec.Struct):
    width: float


def traffic_maps(variants: Counter[tuple[str, ...]]) -> list[TrafficMap]:
    return []
