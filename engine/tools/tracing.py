"""Closer looks at a rollout, for the levels that ask for them."""

import math
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from engine.physics.records import Film
from engine.physics.settings import MAX_STEPS
from engine.tools.bench import Bench, Coordinate, Radius, StopStep, first_contacts, reported
from engine.tools.tool import BadCall, ToolResult
from engine.values import Data
from levels.placement import RED_BALL, Placement
from levels.scene import STEPS_PER_SECOND

_TRACE_EVERY = 30
_FIRST_CONTACT_STEPS = 90


def simulate_with_trace(
    bench: Bench,
    x: Coordinate,
    y: Coordinate,
    radius: Radius,
    object_names: Annotated[list[str], Field(min_length=1)],
    stop_step: StopStep = MAX_STEPS,
) -> ToolResult:
    """Try a red ball. Tells the named objects' contacts, peak heights and peak speeds."""
    known = [*(shape.name for shape in bench.scene.objects), RED_BALL]
    for name in object_names:
        if name not in known:
            raise BadCall(f"There is no object {name[:80]!r}. The objects are: {', '.join(known)}.")
    placement, traced = Placement(x, y, radius), dict.fromkeys(object_names)
    seen = bench.observe(placement, stop_step)
    contacts = [contact for contact in seen.contacts if traced.keys() & contact.between]
    peaks = {name: _peaks_of(seen.film, name) for name in traced}
    summary = f"No win: traced {seen.steps} steps."
    return reported(placement, seen, summary, {"objects": peaks, **first_contacts(contacts)})


def trace_green_ball(bench: Bench, x: Coordinate, y: Coordinate, radius: Radius) -> ToolResult:
    """Try a red ball. Tells green_ball's path as [step, x, y], every 30 steps."""
    placement = Placement(x, y, radius)
    seen = bench.observe(placement)
    path = seen.film.path("green_ball")
    points = [(step, *path[step]) for step in (*range(0, seen.steps, _TRACE_EVERY), seen.steps)]
    return reported(placement, seen, f"No win: traced {seen.steps} steps.", {"path": points})


def predict_first_contact(bench: Bench, x: Coordinate, y: Coordinate, radius: Radius) -> ToolResult:
    """Tell what a red ball hits first within 90 steps: when, where and how fast."""
    placement = Placement(x, y, radius)
    seen = bench.observe(placement, _FIRST_CONTACT_STEPS)
    hit = next((contact for contact in seen.contacts if RED_BALL in contact.between), None)
    if hit is None:
        return reported(placement, seen, f"Hits nothing in {seen.steps} steps.", {"hits": None})
    (other,) = set(hit.between) - {RED_BALL}
    data = {"hits": other, "step": hit.step, "point": hit.point, "speed": hit.speed}
    return reported(placement, seen, f"Hits {other} at step {hit.step}.", data)


def _peaks_of(film: Film, name: str) -> Data:
    path = film.path(name)
    longest_move = max(math.dist(*move) for move in pairwise(path))
    return {
        "peak_y": max(y for _, y in path),
        "peak_speed": longest_move * STEPS_PER_SECOND,
        "final": path[-1],
    }
