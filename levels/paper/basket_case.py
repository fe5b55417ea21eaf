"""basket_case: green_ball must stay on purple_ground.

The ball starts straight above a loose, open basket. The seed sets the basket's scale (0.75 to 2),
its place, and the height of each.
"""

from levels.building import ball, basket, draws, purple_ground
from levels.geometry import bounds
from levels.level import Level
from levels.scene import Scene
from levels.shapes import Shape


def generate(seed: int, variant: int) -> tuple[Shape, ...]:
    rng = draws(seed, variant)
    scale = rng.uniform(0.75, 2)
    x = rng.uniform(-3.5, 3.5)
    drop = rng.uniform(0, 2)
    height = rng.uniform(2, 4)
    return (
        purple_ground(),
        basket("basket", "gray", x, drop - 4.8, scale),
        ball("green_ball", "green", x, height, 0.5),
    )


def compute_basket_analysis(scene: Scene) -> dict[str, object]:
    """Measure the basket's rim, and how far aside green_ball must go to clear it."""
    rim, green = bounds(scene["basket"]), bounds(scene["green_ball"])
    return {
        "rim_x": (rim.left, rim.right),
        "rim_y": rim.top,
        "ball_above_rim": green.bottom - rim.top,
        "shift_to_clear": {"left": green.right - rim.left, "right": rim.right - green.left},
    }


LEVEL = Level(
    name="basket_case",
    description="green_ball starts above a loose, open basket. It must end up on purple_ground.",
    goal=("green_ball", "purple_ground"),
    generate=generate,
    measurements=(compute_basket_analysis,),
)
