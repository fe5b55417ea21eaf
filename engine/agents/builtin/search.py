"""Where to try next: where a recipe says, near an earlier try, or somewhere new."""

import math
from random import Random

from engine.agents.builtin.evidence import recipe_in
from engine.agents.builtin.view import View
from engine.runs.events import Offer
from levels.geometry import bounds
from levels.placement import MAX_RADIUS, Placement
from levels.scene import HALF_BOX
from levels.shapes import Bar, Shape

STEPS = (0.06, 0.5)
"""The least and the greatest spread of a variation. Any size between is as likely, by ratio."""
HEIGHT_STEP = 2.5
RADIUS_STEP = 0.6
LIGHTEST = 0.25
GOAL_WEIGHT = 2.0
FROM_ABOVE = 0.8


def offered(offer: Offer, view: View) -> Placement | None:
    """Where a recipe puts the ball here, nudged clear if it would not be legal."""
    if offer.action:
        return Placement(**offer.action)
    recipe = recipe_in(offer.recipe)
    try:
        return view.fit(recipe.place(view.positions)) if recipe else None
    except KeyError:
        return None


def variation(base: Placement, random: Random) -> Placement:
    step = math.exp(random.uniform(*map(math.log, STEPS)))
    return Placement(
        random.gauss(base.x, step),
        random.gauss(base.y, step * HEIGHT_STEP),
        random.gauss(base.radius, step * RADIUS_STEP),
    )


def new_place(view: View, random: Random) -> tuple[Placement, Shape]:
    """A ball that falls on or beside something. Heavy ones are likelier, as they move more."""
    [target] = random.choices(view.shapes, [_interest(shape, view) for shape in view.shapes])
    radius = random.triangular(LIGHTEST, MAX_RADIUS, MAX_RADIUS)
    left, _, right, top = bounds(target)
    ceiling = HALF_BOX - radius
    above = top + radius < ceiling and random.random() < FROM_ABOVE
    y = random.uniform(top + radius if above else -ceiling, ceiling)
    return Placement(random.uniform(left - radius, right + radius), y, radius), target


def _interest(shape: Shape, view: View) -> float:
    """What moves can be pushed, and a slope sends a ball sideways. Wide things need more tries."""
    slope = isinstance(shape, Bar) and 15 < shape.angle % 90 < 75
    if not (shape.dynamic or slope):
        return 0.05
    left, _, right, _ = bounds(shape)
    return (1 + right - left) * (GOAL_WEIGHT if shape.name == view.goal[0] else 1)
