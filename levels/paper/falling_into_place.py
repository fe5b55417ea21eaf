"""falling_into_place: green_ball must stay against blue_basket.

The ball rests on one of two fixed bars with a hole 2 wide between them. The basket starts upside
down above the hole, and a ramp lies below. The seed sets the bars' height (-2 to 1), the hole's
place and the ball's.
"""

import math

from levels.building import ball, basket, draws, ramp, shelf
from levels.geometry import bounds
from levels.level import Level
from levels.scene import STEPS_PER_SECOND, Scene
from levels.shapes import Shape

_HOLE_SHIFT = 0.21734375  # The most that still lets the basket through.


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    height = rng.uniform(-2, 1)
    hole = rng.uniform(-_HOLE_SHIFT, _HOLE_SHIFT)
    x = rng.uniform(-4.5, hole - 1.5) if rng.random() < 0.5 else rng.uniform(hole + 1.5, 4.5)
    return (
        shelf("left_bar", "black", -5.0, hole - 1, height),
        shelf("right_bar", "black", hole + 1, 5.0, height),
        ramp("bottom_ramp", "black", (-5, -5), 11.0, 10.0),
        basket("blue_basket", "blue", 0.0, 4.3, 0.75, angle=180.0),
        ball("green_ball", "green", x, height + 0.6, 0.5),
    )


def compute_intercept_setup(scene: Scene) -> dict[str, object]:
    """Measure green_ball's way to the hole, and the steps at which blue_basket, falling freely,
    enters and leaves the hole."""
    left, right = bounds(scene["left_bar"]), bounds(scene["right_bar"])
    falling, x = bounds(scene["blue_basket"]), scene["green_ball"].x
    return {
        "hole_x": (left.right, right.left),
        "bars_top": left.top,
        "hole_is_to_the": "right" if x < left.right else "left",
        "distance_to_hole": max(left.right - x, x - right.left),
        "basket_enters_at_step": _steps_to_fall(scene, falling.bottom - left.top),
        "basket_leaves_at_step": _steps_to_fall(scene, falling.top - left.bottom),
    }


def _steps_to_fall(scene: Scene, height: float) -> int:
    return round(math.sqrt(2 * height / scene.gravity) * STEPS_PER_SECOND)


LEVEL = Level(
    name="falling_into_place",
    description=(
        "green_ball rests beside a hole between left_bar and right_bar. blue_basket starts upside "
        "down above the hole, and bottom_ramp lies below. The ball must end up touching the basket."
    ),
    goal=("green_ball", "blue_basket"),
    generate=generate,
    measurements=(compute_intercept_setup,),
)
