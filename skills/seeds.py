"""Seeds as people write them: "6-55", or "1, 4, 9-12". Both ends of a range are included."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

MAX_SEEDS = 100_000
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_seeds(text: str) -> tuple[int, ...]:
    """The seeds in the order given. "none" and "" are no seeds."""
    if text.strip().lower() == "none":
        return ()
    seeds: list[int] = []
    dashed = "-".join(side.strip() for side in text.replace("–", "-").split("-"))
    for part in re.findall(r"[^,;\s]+", dashed):
        match = _RANGE.fullmatch(part)
        if not match:
            raise ValueError(f"{part[:40]!r} is not a seed or a range; write them as 6-55 or 1,4,9")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise ValueError(f"{part} runs backwards; write {last}-{first}")
        if len(seeds) + last - first >= MAX_SEEDS:
            raise ValueError(f"that is more than {MAX_SEEDS:,} seeds, the limit")
        seeds.extend(range(first, last + 1))
    return tuple(dict.fromkeys(seeds))


def format_seeds(seeds: Iterable[int]) -> str:
    stretches = (
        [seed for _, seed in stretch]
        for _, stretch in groupby(enumerate(seeds), key=lambda pair: pair[1] - pair[0])
    )
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in stretches)


def _read(value: object) -> tuple[int, ...]:
    parts = value if isinstance(value, list | tuple | range) else [value]
    return parse_seeds(",".join(map(str, parts)))


Seeds = Annotated[tuple[int, ...], BeforeValidator(_read), PlainSerializer(format_seeds)]
"""A field that holds seeds, and is written as ranges."""
