"""How alike tasks are, by their features."""

from collections.abc import Mapping
from math import sqrt

Features = Mapping[str, float]


def distances(here: Features, others: Mapping[str, Features]) -> dict[str, float]:
    """From 0, the same, to 1. Each feature counts by its share of the range that it spans."""
    spans = {}
    for name, value in here.items():
        values = [value, *(other[name] for other in others.values() if name in other)]
        if span := max(values) - min(values):
            spans[name] = span

    def distance(other: Features) -> float:
        gaps = [(other[n] - here[n]) / span if n in other else 1 for n, span in spans.items()]
        return sqrt(sum(gap**2 for gap in gaps) / max(len(gaps), 1))

    return {id: distance(other) for id, other in others.items()}
