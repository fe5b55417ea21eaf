"""The benchmark's test of legality, flaws included. Nothing here needs Box2D."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Self

from levels import placement as true_outlines
from levels.placement import Placement
from levels.scene import Scene
from levels.shapes import Bar, Basket, Shape


class Frame(NamedTuple):
    """What it takes a basket for: a closed, upright box, whatever the basket's angle and flare."""

    left: float
    bottom: float
    right: float
    top: float
    wall: float

    @classmethod
    def of(cls, basket: Basket) -> Self:
        half, bottom = basket.floor_width / 2 + basket.wall, basket.y + basket.underside
        top = bottom + basket.height + basket.wall
        return cls(basket.x - half, bottom, basket.x + half, top, basket.wall)

    def slabs(self, basket: str) -> tuple[Bar, ...]:
        left, bottom, right, top, wall = self
        return tuple(
            Bar(
                name=f"the frame of {basket}",
                color="",
                dynamic=False,
                x=(x0 + x1) / 2,
                y=(y0 + y1) / 2,
                length=x1 - x0,
                thickness=y1 - y0,
            )
            for x0, y0, x1, y1 in (
                (left, bottom, right, bottom + wall),
                (left, bottom, left + wall, top),
                (right - wall, bottom, right, top),
                (left, top - wall, right, top),
            )
        )


def why_illegal(scene: Scene, placement: Placement) -> str | None:
    return true_outlines.why_illegal(_framed(scene), placement)


@lru_cache(maxsize=64)  # A search asks about one scene many times.
def _framed(scene: Scene) -> Scene:
    objects: list[Shape] = []
    for shape in scene.objects:
        objects += Frame.of(shape).slabs(shape.name) if isinstance(shape, Basket) else [shape]
    return replace(scene, objects=tuple(objects))
