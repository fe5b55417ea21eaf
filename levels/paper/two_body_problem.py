"""two_body_problem: green_ball must stay against blue_ball.

The two start apart in an empty box, green on the left, with their undersides level. The seed sets
their radii (0.3 to 0.6), their height and their places.
"""

import math

from levels.building import ball, draws
from levels.geometry import gap
from levels.level import Level
from levels.scene import Scene
from levels.shapes import Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    green, blue = rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.6)
    rng.random()  # The benchmark spends a draw here.
    height = rng.uniform(-3, 3)
    least_gap = max(green, blue)
    green_x = rng.uniform(-4.5 + green, 4.5 - 2 * blue - least_gap - green)
    blue_x = rng.uniform(green_x + green + least_gap + blue, 4.5 - blue)
    return (
        ball("green_ball", "green", green_x, height + green, green),
        ball("blue_ball", "blue", blue_x, height + blue, blue),
    )


def compute_relative_positions(scene: Scene) -> dict[str, object]:
    """Measure the offset, distance and surface gap from green_ball to blue_ball."""
    green, blue = scene["green_ball"], scene["blue_ball"]
    offset = blue.x - green.x, blue.y - green.y
    return {"offset": offset, "distance": math.hypot(*offset), "surface_gap": gap(green, blue)}


LEVEL = Level(
    name="two_body_problem",
    description="green_ball and blue_ball start apart, in mid-air. They must end up touching.",
    goal=("green_ball", "blue_ball"),
    generate=generate,
    measurements=(compute_relative_positions,),
)
