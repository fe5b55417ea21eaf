"""What a puzzle's tools work on, and what their arguments and answers have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from engine.physics.interventions import Intervention
from engine.physics.records import Contact, Observation
from engine.physics.settings import MAX_STEPS, Physics
from engine.tools.tool import BadCall, ToolResult, Trial
from engine.values import Data
from levels.placement import MAX_RADIUS, MIN_RADIUS, Placement, why_illegal
from levels.scene import HALF_BOX, Scene

MOST_CONTACTS = 20

Coordinate = Annotated[float, Field(description=f"{-HALF_BOX:g} to {HALF_BOX:g}")]
Radius = Annotated[float, Field(description=f"{MIN_RADIUS} to {MAX_RADIUS}")]
StopStep = Annotated[int, Field(ge=1, le=MAX_STEPS, description=f"1 to {MAX_STEPS}")]


@dataclass(frozen=True)
class Bench:
    scene: Scene
    physics: Physics
    earlier: Sequence[ToolResult]

    def observe(
        self,
        placement: Placement,
        stop_step: int = MAX_STEPS,
        follow: Sequence[str] | None = None,
        interventions: Sequence[Intervention] = (),
    ) -> Observation:
        if problem := why_illegal(self.scene, placement):
            raise BadCall(problem)
        # pymunk loads with the first rollout, not with the list of tools.
        from engine.physics.rollout import observe

        return observe(self.scene, placement, stop_step, self.physics, follow, interventions)


def reported(placement: Placement, seen: Observation, summary: str, data: Data) -> ToolResult:
    """A rollout's answer. Reaching the goal wins the episode, whichever tool ran it."""
    return ToolResult(
        summary=f"Won at step {seen.steps}." if seen.solved else summary,
        data=rounded({"won": seen.solved, "steps": seen.steps, **data}),
        trial=Trial(action=placement._asdict(), solved=seen.solved, steps=seen.steps),
        verdict="won" if seen.solved else None,
    )


def first_contacts(contacts: Sequence[Contact]) -> Data:
    return {
        "contacts": [contact._asdict() for contact in contacts[:MOST_CONTACTS]],
        "left_out": len(contacts[MOST_CONTACTS:]),
    }


def rounded(value: Any) -> Any:
    """The same data as plain JSON, with three decimals."""
    if isinstance(value, float):
        return round(value, 3) + 0.0  # The sum turns -0.0 into 0.0.
    if isinstance(value, Mapping):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    return value
