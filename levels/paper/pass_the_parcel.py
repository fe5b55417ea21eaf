"""pass_the_parcel: green_ball must stay against blue_ball.

The green ball sits under an upturned basket at the left end of a platform, from whose middle a ramp
rises. The blue ball sits in a basket below. The seed sets that basket's scale and place, the
platform's end and height, and the ramp's angle (30 to 70 degrees).
"""

import math
from dataclasses import replace

from levels.building import ball, basket, draws, ramp, shelf
from levels.geometry import ends
from levels.level import Level
from levels.scene import Scene
from levels.shapes import Bar, Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    scale = rng.uniform(0.7, 1)
    x = rng.uniform(-2.5, 0)
    offset = rng.uniform(1, 2)
    height = rng.uniform(-1, 1 if x > -1 else 1.5)
    angle = rng.uniform(30, 70)
    left = x - 0.5415 * scale - 0.15 + offset
    if left < -2:
        left = -1.5
    parcel_x, middle = left + 0.556125, (left + 5) / 2
    radius = round(0.25 + scale / 8, 2)
    slope = math.radians(angle)
    ramp_length = min((5 - middle) / math.cos(slope), (5 - height) / math.sin(slope))
    cover = basket("top_basket", "gray", parcel_x, height + 0.2, 0.6, angle=180.0, wall=0.15)
    return (
        basket("bottom_basket", "gray", x, -4.6, scale, wall=0.15),
        ball("blue_ball", "blue", x, radius - 4.4, radius),
        shelf("black_platform", "black", left, 5.0, height),
        replace(cover, anchor="top_center"),
        ball("green_ball", "green", parcel_x, height + 0.45, 0.25),
        ramp("ramp", "black", (middle, height), ramp_length, angle),
    )


def get_ramp_center(scene: Scene) -> dict[str, object]:
    """Measure the ramp's centre, ends and angle."""
    slope = scene["ramp"]
    assert isinstance(slope, Bar)
    foot, top = ends(slope)
    return {"center": (slope.x, slope.y), "foot": foot, "top": top, "angle": slope.angle}


LEVEL = Level(
    name="pass_the_parcel",
    description=(
        "green_ball sits under the upturned top_basket on black_platform, from which a ramp rises. "
        "blue_ball sits below in bottom_basket. The two balls must end up touching."
    ),
    goal=("green_ball", "blue_ball"),
    generate=generate,
    measurements=(get_ramp_center,),
)
