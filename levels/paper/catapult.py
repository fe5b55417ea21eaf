"""catapult: green_ball must stay against blue_ball.

The green ball lies on the left end of a loose bar, which is balanced on a loose ball. The blue ball
sits in a basket on a ledge to the right. The seed sets the place of the platform and of the fixed
ball overhead, the ledge's height and tilt (-10 to 10 degrees), and the basket's scale.
"""

import math

from levels.building import ball, bar, basket, draws
from levels.geometry import bounds, gap
from levels.level import Level
from levels.scene import Scene
from levels.shapes import Ball, Shape, outline


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    overhead_x = rng.uniform(-4, -1)
    x = rng.uniform(-2, -1.5)
    height = rng.uniform(-4, -2)
    tilt = rng.uniform(-10, 10)
    ledge_y = rng.uniform(-4, -2.5)
    scale = rng.uniform(0.75, 1.2)
    cos = math.cos(math.radians(tilt))
    pivot_x, basket_y, radius = x + 0.6, ledge_y + 0.2 / cos, round(0.4 * scale, 2)
    return (
        ball("black_ball", "black", overhead_x, 4.6, 0.4),
        bar("black_platform", "black", x, height, 3.0),
        ball("gray_ball", "gray", pivot_x, height + 0.8, 0.7),
        bar("gray_platform", "gray", pivot_x, height + 1.6, 4.25),
        ball("green_ball", "green", pivot_x - 1.925, height + 1.9, 0.2),
        bar("ledge", "black", 3.5, ledge_y, 3 / cos, tilt),
        basket("basket", "gray", 3.5, basket_y, scale, angle=tilt),
        ball("blue_ball", "blue", 3.5, basket_y + radius + 0.2, radius),
    )


def describe_scene_geometry(scene: Scene) -> dict[str, object]:
    """Give every outline (a circle, or the corners of each piece) and key distances."""
    green, blue, pivot = scene["green_ball"], scene["blue_ball"], scene["gray_ball"]
    arm, rim = bounds(scene["gray_platform"]), bounds(scene["basket"])
    return {
        **{shape.name: _outline_of(shape) for shape in scene.objects},
        "green_ball_to_blue_ball": (blue.x - green.x, blue.y - green.y),
        "green_ball_to_gray_ball": (pivot.x - green.x, pivot.y - green.y),
        "gray_platform_to_basket_gap": gap(scene["gray_platform"], scene["basket"]),
        "basket_top_above_gray_platform": rim.top - arm.top,
    }


def _outline_of(shape: Shape) -> object:
    if isinstance(shape, Ball):
        return {"center": (shape.x, shape.y), "radius": shape.radius}
    return outline(shape)


LEVEL = Level(
    name="catapult",
    description=(
        "green_ball lies on the left end of gray_platform, a loose bar balanced on gray_ball, "
        "which rests on black_platform. black_ball is fixed overhead. blue_ball sits in a basket "
        "on a ledge to the right. green_ball must end up touching blue_ball."
    ),
    goal=("green_ball", "blue_ball"),
    generate=generate,
    measurements=(describe_scene_geometry,),
    simulation_tools=("simulate_with_trace", "trace_green_ball", "predict_first_contact"),
)
