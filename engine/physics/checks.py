"""What an intervention may not ask for. Each refusal gives the cause and the fix."""

import math
from collections.abc import Collection, Iterable

from engine.errors import InputError
from engine.physics.settings import MAX_STEPS
from levels.geometry import bounds, gap
from levels.scene import HALF_BOX
from levels.shapes import Shape

HARDEST_PUSH = 20.0
"""Metres a second. Much faster, and things would pass through thin bars."""
SMALLEST = 0.05
_SIZES = ("radius", "length", "thickness", "floor_width", "rim_width", "height", "wall")
_ROUNDING = 1e-9


def check_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(
            f"There is no object {str(name)[:80]!r} at that time. "
            f"The objects are: {', '.join(known)}."
        )


def check_when(when: object, known: Collection[str]) -> None:
    match when:
        case int() if 0 <= when < MAX_STEPS:
            pass
        case (str(one), str(other)) if one != other:
            check_name(one, known)
            check_name(other, known)
        case _:
            raise InputError(
                f"{repr(when)[:80]} is no time to stop at: give a whole step from 0 to "
                f"{MAX_STEPS - 1}, or the names of two objects that meet."
            )


def check_push(shape: Shape, vx: float, vy: float) -> None:
    if not shape.dynamic:
        raise InputError(f"{shape.name} is fixed, so it cannot be pushed: move it instead.")
    if not math.hypot(vx, vy) <= HARDEST_PUSH:
        raise InputError(
            f"The push ({vx:g}, {vy:g}) is out of range: keep it to {HARDEST_PUSH:g} m/s in all."
        )


def check_room(shape: Shape, others: Iterable[Shape], step: int) -> None:
    sizes = {size: getattr(shape, size) for size in _SIZES if hasattr(shape, size)}
    if not all(map(math.isfinite, (shape.x, shape.y, shape.angle, *sizes.values()))):
        raise InputError(f"The place and size of {shape.name} must be finite numbers.")
    for size, value in sizes.items():
        if value < SMALLEST:
            raise InputError(f"The {size} of {shape.name} is {value:g}: use {SMALLEST} or more.")
    there = f"At ({shape.x:g}, {shape.y:g}), {shape.name}"
    if max(map(abs, bounds(shape))) > HALF_BOX + _ROUNDING:
        raise InputError(
            f"{there} is not wholly inside the box: keep all of it between "
            f"{-HALF_BOX:g} and {HALF_BOX:g}."
        )
    for other in others:
        if not gap(shape, other):
            raise InputError(f"{there} would touch {other.name} at step {step}: find a free place.")
