"""A rollout that can be stopped, branched and restored. Each of those is a replay from step 0."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from engine.core.errors import InputError
from engine.physics.interventions import Intervention, When, check_when
from engine.physics.records import Contact, Film, Motion, Observation
from engine.physics.settings import MAX_STEPS, PAPER_PHYSICS, Physics
from levels.placement import Placement
from levels.scene import Scene


@dataclass(frozen=True)
class Rollout:
    """Making one runs it, so an intervention that cannot be made is refused at once."""

    scene: Scene = field(repr=False)
    placement: Placement | None
    physics: Physics = field(default=PAPER_PHYSICS, repr=False)
    interventions: tuple[Intervention, ...] = ()
    stop_step: int = field(default=MAX_STEPS, repr=False)
    seen: Observation = field(init=False, repr=False, hash=False)

    def __post_init__(self) -> None:
        from engine.physics.rollout import observe  # pymunk loads with the first rollout.

        setup = self.scene, self.placement, self.stop_step, self.physics
        object.__setattr__(self, "seen", observe(*setup, interventions=self.interventions))

    @property
    def film(self) -> Film:
        return self.seen.film

    @property
    def solved(self) -> bool:
        return self.film.solved

    @property
    def steps(self) -> int:
        return self.film.steps

    @property
    def contacts(self) -> tuple[Contact, ...]:
        return self.seen.contacts

    def step_of(self, when: When) -> int:
        """That step, or the one in which those two objects first meet."""
        if isinstance(when, int) and when >= 0:
            return when
        met = {name for contact in self.contacts for name in contact.between}
        check_when(when, sorted({*met, *(shape.name for shape in self.film.objects)}))
        assert not isinstance(when, int)
        for contact in self.contacts:
            if {*contact.between} == {*when}:
                return contact.step
        raise InputError(f"{when[0]} and {when[1]} never meet: name two that do, or give a step.")

    def at(self, when: When) -> dict[str, Motion]:
        """Stop there: every moving object's place and velocity, before any change made then."""
        step = self.step_of(when)
        before = sum(changed < step for changed in self.film.changed_at)
        stopped = replace(self, interventions=self.interventions[:before], stop_step=step)
        return dict(stopped.seen.final)

    def branch(self, *interventions: Intervention) -> Self:
        """Make these changes too, in this order, and go on to the end."""
        plan = (*self.interventions, *interventions)
        return replace(self, interventions=plan, stop_step=MAX_STEPS)

    def restore(self, step: int | None = None) -> Self:
        """Undo the interventions made after that step; by default, all of them."""
        kept = 0 if step is None else sum(changed <= step for changed in self.film.changed_at)
        return replace(self, interventions=self.interventions[:kept], stop_step=MAX_STEPS)


@dataclass(frozen=True)
class Comparison:
    """Each pair is in the order in which the rollouts were given."""

    solved: tuple[bool, bool]
    steps: tuple[int, int]
    closest_gap: tuple[float, float]
    parts_at: int | None
    """The first step at which they differ. None if they never do."""
    apart: dict[str, float]
    """For each object that ends in both, how far apart its two ends are."""


def compare(one: Rollout, other: Rollout) -> Comparison:
    last = max(one.steps, other.steps)
    first, second = (
        {shape.name: (shape.x, shape.y) for shape in each.film.scene_at(last)}
        for each in (one, other)
    )
    return Comparison(
        solved=(one.solved, other.solved),
        steps=(one.steps, other.steps),
        closest_gap=(one.seen.closest_gap, other.seen.closest_gap),
        parts_at=next((s for s in range(last + 1) if _state(one, s) != _state(other, s)), None),
        apart={name: math.dist(first[name], second[name]) for name in first if name in second},
    )


def _state(rollout: Rollout, step: int) -> set[tuple[str, float, float, float]]:
    # A fixed object that is moved later has a track, so its angle has been through radians.
    return {(it.name, it.x, it.y, round(it.angle, 9)) for it in rollout.film.scene_at(step)}
