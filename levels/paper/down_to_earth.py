"""down_to_earth: green_ball must stay on purple_ground.

The ball starts at y 4, above the middle of a fixed platform. The seed sets the platform's width
(1 to 7), its place, and its height (-2 to 2).
"""

from levels.building import ball, draws, purple_ground, shelf
from levels.geometry import bounds
from levels.level import Level
from levels.scene import INNER_WALL, Scene
from levels.shapes import Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    width = rng.uniform(1, 7)
    left = rng.uniform(-5, 5 - width)
    height = rng.uniform(-2, 2)
    return (
        purple_ground(),
        shelf("platform", "black", left, left + width, height),
        ball("green_ball", "green", left + width / 2, 4.0, 0.5),
    )


def compute_gap_analysis(scene: Scene) -> dict[str, object]:
    """Measure the gaps beside the platform, and which of them green_ball fits through."""
    platform, green = bounds(scene["platform"]), bounds(scene["green_ball"])
    diameter = green.right - green.left
    gaps = {
        "left": max(0.0, platform.left + INNER_WALL),
        "right": max(0.0, INNER_WALL - platform.right),
    }
    return {
        "platform_x": (platform.left, platform.right),
        "platform_top": platform.top,
        "gaps": gaps,
        "ball_diameter": diameter,
        "fits_through": [side for side, width in gaps.items() if width > diameter],
    }


LEVEL = Level(
    name="down_to_earth",
    description="green_ball starts above a fixed platform. It must end up on purple_ground.",
    goal=("green_ball", "purple_ground"),
    generate=generate,
    measurements=(compute_gap_analysis,),
)
