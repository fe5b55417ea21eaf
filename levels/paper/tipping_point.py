"""tipping_point: green_bar must stay against purple_wall.

The bar stands in a small, loose basket, no further from the wall than it can bridge. The seed sets
the bar's length (2 to 5), the wall's side and the basket's place.
"""

import math

from levels.building import bar, basket, draws
from levels.geometry import bounds, gap
from levels.level import Level
from levels.scene import Scene
from levels.shapes import Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    length = rng.uniform(2, 5)
    jitter = rng.uniform(-0.1, 0.1)
    furthest = 0.8 * length - 5
    if furthest < -3:
        furthest = length - 4.9
    on_left = rng.choice([True, False])
    x = rng.uniform(-3, furthest) if on_left else rng.uniform(-furthest, 3)
    return (
        bar("purple_wall", "purple", -4.9 if on_left else 4.9, 0.0, 10.0, 90.0),
        basket("basket", "gray", x, -4.9, 0.45, wall=0.13),
        bar("green_bar", "green", x + jitter, length / 2 - 4.75, length, 90.0),
    )


def compute_tipping_point_analysis(scene: Scene) -> dict[str, object]:
    """Measure green_bar's ends, the side and distance of purple_wall, and the lean from upright
    (degrees, about the bar's foot) at which the bar reaches the wall."""
    green, wall = scene["green_bar"], scene["purple_wall"]
    extent, distance = bounds(green), gap(green, wall)
    reach = distance / (extent.top - extent.bottom)
    return {
        "bar_bottom": (green.x, extent.bottom),
        "bar_top": (green.x, extent.top),
        "wall_side": "left" if wall.x < green.x else "right",
        "wall_distance": distance,
        "lean_needed": math.degrees(math.asin(min(1.0, reach))),
    }


LEVEL = Level(
    name="tipping_point",
    description="green_bar stands in a small, loose basket. It must end up touching purple_wall.",
    goal=("green_bar", "purple_wall"),
    generate=generate,
    measurements=(compute_tipping_point_analysis,),
)
