"""Where to try next: where a recipe says, near an earlier try, or somewhere new."""

import math
from functools import lru_cache
from random import Random

from engine.agents.builtin.evidence import recipe_in
from engine.agents.builtin.view import CLEARANCE, View, width
from engine.runs.events import Offer
from levels.geometry import bounds, distance_to
from levels.placement import MAX_RADIUS, Placement
from levels.scene import HALF_BOX
from levels.shapes import Bar, Shape

STEPS = (0.06, 0.5)
"""The least and the greatest spread of a variation. Any size between is as likely, by ratio."""
HEIGHT_STEP = 2.5
RADIUS_STEP = 0.6
SLIDE_SHARE = 0.35
SLIDE_STEP = 1.2
"""A slide takes the same ball far sideways, which leads out of a recipe that only half works."""
LIGHTEST = 0.25
BENEATH_SHARE = 0.3
"""A ball beneath something deflects or tips it as it falls."""
GENTLENESS = 3
"""Skews drops towards short ones, which come out more alike from scene to scene."""
GOAL_INTEREST = 2.0
FIXED_INTEREST = 0.05
SLOPES = (15, 75)

_fitted = lru_cache(maxsize=64)(View.fit)  # Every turn asks again where each recipe fits.


def offered(offer: Offer, view: View | None) -> Placement | None:
    """Where a recipe puts the ball here, nudged clear if it would not be legal."""
    if offer.action:
        return Placement(**offer.action)
    recipe = recipe_in(offer.recipe)
    try:
        return _fitted(view, recipe.place(view.positions)) if recipe and view else None
    except KeyError:
        return None


def variation(base: Placement, random: Random) -> Placement:
    if random.random() < SLIDE_SHARE:
        return base._replace(x=random.gauss(base.x, SLIDE_STEP))
    step = math.exp(random.uniform(*map(math.log, STEPS)))
    return Placement(
        random.gauss(base.x, step),
        random.gauss(base.y, step * HEIGHT_STEP),
        random.gauss(base.radius, step * RADIUS_STEP),
    )


def new_place(view: View, random: Random) -> tuple[Placement, Shape]:
    """A ball on, beside or beneath something. Heavy ones are likelier, as they move more."""
    [target] = random.choices(view.shapes, [_interest(shape, view) for shape in view.shapes])
    radius = random.triangular(LIGHTEST, MAX_RADIUS, MAX_RADIUS)
    left, bottom, right, _ = bounds(target)
    room_below = (bottom + HALF_BOX) / 2
    if room_below > LIGHTEST and random.random() < BENEATH_SHARE:
        radius = min(radius, random.uniform(room_below / 2, room_below))
        y = random.uniform(radius - HALF_BOX, bottom - radius)
        return Placement(random.uniform(left - radius, right + radius), y, radius), target
    x, ceiling = random.uniform(left - radius, right + radius), HALF_BOX - radius
    landing = _landing(target, x, radius)
    if landing is None:
        return Placement(x, random.uniform(-ceiling, ceiling), radius), target
    y = landing + (ceiling - landing) * random.random() ** GENTLENESS
    return Placement(x, y, radius), target


def _landing(target: Shape, x: float, radius: float) -> float | None:
    """The height at which a ball lowered from the ceiling meets the target, if there is room."""
    y = ceiling = HALF_BOX - radius
    while (room := distance_to(target, (x, y)) - radius) > 2 * CLEARANCE:
        y -= room - CLEARANCE
        if y < -ceiling:
            return None
    return y if y < ceiling else None


def _interest(shape: Shape, view: View) -> float:
    """What moves can be pushed, and a slope sends a ball sideways. Wide things need more tries."""
    slope = isinstance(shape, Bar) and SLOPES[0] < shape.angle % 90 < SLOPES[1]
    if not (shape.dynamic or slope):
        return FIXED_INTEREST
    return (1 + width(shape)) * (GOAL_INTEREST if shape.name == view.first_guess else 1)
