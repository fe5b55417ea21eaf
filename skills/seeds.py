"""Seeds as people write them: "6-55", or "1, 4, 9-12". Both ends of a range are included."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Annotated, Any

from pydantic import BeforeValidator, GetPydanticSchema, PlainSerializer
from pydantic_core import core_schema

MAX_SEEDS = 100_000
MAX_SEEN = 1_000_000
"""Of one level, in a bank that many runs have shaped."""
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_seeds(text: str) -> tuple[int, ...]:
    """The seeds in the order given. "none" and "" are no seeds."""
    return tuple(dict.fromkeys(chain.from_iterable(_ranges_in(text, MAX_SEEDS))))


def format_seeds(seeds: Iterable[int]) -> str:
    return ",".join(f"{r[0]}-{r[-1]}" if r[1:] else str(r[0]) for r in _ranges_of(seeds))


class SortedSeeds(Sequence[int]):
    """Seeds in rising order, equal to the tuple of them. It costs by its ranges, not its seeds."""

    def __init__(self, ranges: Iterable[range] = ()) -> None:
        joined: list[range] = []
        for each in sorted(ranges, key=lambda each: each.start):
            if joined and each.start <= joined[-1].stop:
                joined[-1] = range(joined[-1].start, max(joined[-1].stop, each.stop))
            else:
                joined.append(each)
        self.ranges = tuple(joined)

    @classmethod
    def of(cls, *groups: Iterable[int]) -> "SortedSeeds":
        return cls(each for seeds in groups for each in _ranges_of(seeds))

    def __contains__(self, seed: object) -> bool:
        return any(seed in each for each in self.ranges)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.ranges)

    def __len__(self) -> int:
        return sum(map(len, self.ranges))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        place = range(len(self))[index]
        for each in self.ranges:
            if place < len(each):
                break
            place -= len(each)
        return each[place]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, SortedSeeds):
            return self.ranges == other.ranges
        return tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"SortedSeeds({format_seeds(self)})"


def _ranges_in(text: str, most: int) -> list[range]:
    if text.strip().lower() == "none":
        return []
    ranges, total = [], 0
    dashed = "-".join(side.strip() for side in text.replace("–", "-").split("-"))
    for part in re.findall(r"[^,;\s]+", dashed):
        match = _RANGE.fullmatch(part)
        if not match:
            raise ValueError(f"{part[:40]!r} is not a seed or a range; write them as 6-55 or 1,4,9")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise ValueError(f"{part} runs backwards; write {last}-{first}")
        if (total := total + last + 1 - first) > most:
            raise ValueError(f"that is more than {most:,} seeds, the limit")
        ranges.append(range(first, last + 1))
    return ranges


def _ranges_of(seeds: Iterable[int]) -> Iterable[range]:
    if isinstance(seeds, SortedSeeds):
        return seeds.ranges
    stretches = (
        [seed for _, seed in stretch]
        for _, stretch in groupby(enumerate(seeds), key=lambda pair: pair[1] - pair[0])
    )
    return (range(each[0], each[-1] + 1) for each in stretches)


def _as_text(value: object) -> str:
    if isinstance(value, SortedSeeds):
        return format_seeds(value)
    return ",".join(map(str, value if isinstance(value, list | tuple | range) else [value]))


Seeds = Annotated[
    tuple[int, ...],
    BeforeValidator(lambda value: parse_seeds(_as_text(value))),
    PlainSerializer(format_seeds),
]
"""A field that holds seeds, and is written as ranges."""

SeenSeeds = Annotated[
    SortedSeeds,
    GetPydanticSchema(lambda *_: core_schema.any_schema()),
    BeforeValidator(lambda value: SortedSeeds(_ranges_in(_as_text(value), MAX_SEEN))),
    PlainSerializer(format_seeds),
]
"""The same, where their order says nothing."""
