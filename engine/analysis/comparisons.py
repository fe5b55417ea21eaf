"""Two runs, on the scenes that both scored."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

from engine.analysis.intervals import paired_interval
from engine.analysis.significance import ALPHA, holm, mcnemar
from engine.analysis.sources import PARTS, Part, Source
from engine.values import Data, Value

Differences = dict[str, tuple[Any, Any]]


class Contrast(Value):
    """A against B. Differences are A's solve rate less B's."""

    a: str
    b: str
    level: str | None
    parts: tuple[Part, Part]
    difference: float | None
    interval: tuple[float, float]
    """95%, not adjusted for the number of comparisons."""
    p_value: float
    p_holm: float
    differing_settings: Differences
    verdict: str


class Comparison(Contrast):
    shared: int
    only_a: int
    only_b: int


def compare_runs(runs: Sequence[Source]) -> list[Comparison]:
    """Every pair on one level, in the order given; then the same for their test seeds."""
    scenes = [(run, {part: _outcomes(run, part) for part in PARTS}) for run in runs]
    pairs = []
    for parts in product(PARTS, PARTS):
        for (a, of_a), (b, of_b) in combinations(scenes, 2):
            if a.scenes_from == b.scenes_from:
                first, second = of_a[parts[0]], of_b[parts[1]]
                leads = [first[scene] - second[scene] for scene in first.keys() & second.keys()]
                if leads or parts == ("main", "main"):
                    pairs.append((a, b, parts, len(leads), leads.count(1), leads.count(-1)))
    # A pair that shares nothing tests nothing, so it must not weaken the others.
    adjusted = iter(holm([mcnemar(*only) for _, _, _, shared, *only in pairs if shared]))
    return [
        Comparison(
            a=a.run,
            b=b.run,
            level=a.level,
            parts=parts,
            shared=shared,
            only_a=only_a,
            only_b=only_b,
            difference=(only_a - only_b) / shared if shared else None,
            interval=paired_interval(only_a, only_b, shared),
            p_value=mcnemar(only_a, only_b),
            p_holm=(p_holm := next(adjusted) if shared else 1.0),
            differing_settings=differences(a.settings, b.settings),
            verdict=_verdict(shared, only_a > only_b, p_holm),
        )
        for a, b, parts, shared, only_a, only_b in pairs
    ]


def differences(a: Data | None, b: Data | None) -> Differences:
    if a is None or b is None:
        return {}
    return {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}


def _outcomes(run: Source, part: Part) -> dict[tuple[int, int], bool]:
    tally = run.part(part)
    return {(each.seed, each.variant): each.solved for each in tally.results} if tally else {}


def _verdict(shared: int, a_leads: bool, p_holm: float) -> str:
    if not shared:
        return "They share no scored scene, so they cannot be compared."
    if p_holm >= ALPHA:
        return "The difference could be chance; that does not show that the runs are equally good."
    return (
        f"Run {'A' if a_leads else 'B'} did better on these scenes than chance explains; "
        "that does not show that its method is better."
    )
