"""cliffhanger: green_bar must stay on purple_ground.

The bar stands on the end of a fixed platform that has more room to its wall, under a ceiling. The
seed sets the platform's width (4 to 6), place and height, and the bar's length (2 to 3).
"""

from levels.building import bar, draws, purple_ground, shelf
from levels.geometry import bounds
from levels.level import Level
from levels.scene import INNER_WALL, Scene
from levels.shapes import Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    width = rng.uniform(4, 6)
    left = rng.uniform(-4.5, 4.5 - width)
    height = rng.uniform(-3, 0)
    length = rng.uniform(2, 3)
    right = left + width
    x = left + 0.1 if left + 5 > 5 - right else right - 0.1
    return (
        purple_ground(),
        shelf("black_platform", "black", left, right, height),
        bar("green_bar", "green", x, height + 0.1 + length / 2, length, 90.0),
        shelf("ceiling", "black", -5.0, 5.0, height + length + 2.1),
    )


def compute_cliffhanger_analysis(scene: Scene) -> dict[str, object]:
    """Measure green_bar's ends, the nearer edge of its platform, the gap beyond that edge, and
    the ceiling."""
    x, green = scene["green_bar"].x, bounds(scene["green_bar"])
    platform, ceiling = bounds(scene["black_platform"]), bounds(scene["ceiling"])
    on_left = x - platform.left < platform.right - x
    return {
        "bar_bottom": (x, green.bottom),
        "bar_top": (x, green.top),
        "nearer_edge": "left" if on_left else "right",
        "edge_x": platform.left if on_left else platform.right,
        "gap_beyond_edge": INNER_WALL + (platform.left if on_left else -platform.right),
        "ceiling_y": ceiling.bottom,
        "room_above_bar": ceiling.bottom - green.top,
    }


LEVEL = Level(
    name="cliffhanger",
    description=(
        "green_bar stands at one end of black_platform, under a ceiling. "
        "It must end up on purple_ground."
    ),
    goal=("green_bar", "purple_ground"),
    generate=generate,
    measurements=(compute_cliffhanger_analysis,),
)
