"""The laws of the world, and shifts of them such as `gravity=1.2`. Nothing here needs pymunk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.core.errors import InputError, advice
from levels.scene import GRAVITY, STEPS_PER_SECOND

PHYSICS_VERSION = 1
"""Raised by any change that can alter a rollout, since stored runs are replayed, not filmed."""

MAX_STEPS = 2000
HOLD_STEPS = 3 * STEPS_PER_SECOND
"""How long the goal pair must touch without a break."""
WALL_FRICTION = 0.2


@dataclass(frozen=True)
class Physics:
    gravity: float = GRAVITY
    friction: float = 0.5
    restitution: float = 0.2
    density: float = 0.25
    """Of the scene's objects. Only its ratio to the red ball's can change a rollout."""
    red_density: float = 0.25
    engine: str = "pymunk"
    """One of `engine.physics.engines.ENGINES`."""


PAPER_PHYSICS = Physics()


def unusual_engine(engine: str) -> str:
    """For labels, in which the default goes without saying."""
    return "" if engine == PAPER_PHYSICS.engine else engine


BOUNDS = {
    "gravity": (0.25, 4.0),
    "friction": (0.0, 10.0),
    "restitution": (0.0, 4.0),
    "density": (0.1, 10.0),
}
_EXAMPLE = "gravity=1.2,friction=0.5"


def canonical(given: object) -> str:
    """The one spelling of a shift given as text, a list or a table. Empty if nothing changes."""
    factors = _factors(given)
    return ",".join(f"{law}={factors[law]:g}" for law in BOUNDS if factors.get(law, 1) != 1)


def shifted(shift: str, engine: str = PAPER_PHYSICS.engine) -> Physics:
    laws = {law: getattr(PAPER_PHYSICS, law) * by for law, by in _factors(shift).items()}
    return replace(PAPER_PHYSICS, engine=engine, **laws)


def _factors(given: object) -> dict[str, float]:
    if isinstance(given, Mapping):
        given = [f"{law}={factor}" for law, factor in given.items()]
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    joined = "=".join(side.strip() for side in text.lower().split("="))
    factors: dict[str, float] = {}
    for term in re.findall(r"[^,;\s]+", joined):
        law, factor = _read(term)
        if factors.setdefault(law, factor) != factor:
            raise InputError(f"The shift gives {law} two factors. Keep one.")
    return factors


def _read(term: str) -> tuple[str, float]:
    law, _, number = term.partition("=")
    try:
        factor = float(f"{float(number):g}") + 0.0  # As it will be stored; the sum mends -0.
    except ValueError:
        raise InputError(
            f"The shift {term[:80]!r} is not a name and a factor. Write it like {_EXAMPLE}."
        ) from None
    if law not in BOUNDS:
        raise InputError(f"There is no {law[:80]!r} to shift; {advice(law, BOUNDS)}.")
    low, high = BOUNDS[law]
    if not low <= factor <= high:
        raise InputError(
            f"The shift {law}={factor:g} is out of range: it is a factor on the usual "
            f"{getattr(PAPER_PHYSICS, law):g}, from {low:g} to {high:g}."
        )
    return law, factor
