"""The tool that tampers with a rollout. It is for asking what if, and can never win."""

from typing import Annotated

from pydantic import Field

from engine.core.chat import ToolCall
from engine.core.errors import InputError
from engine.core.tools import BadCall, ToolResult
from engine.core.values import Data
from engine.physics.interventions import Intervention, Kind, When, from_form
from engine.physics.settings import MAX_STEPS
from engine.tasks.puzzles import wording
from engine.tasks.puzzles.puzzle import Coordinate, Puzzle, Radius, ending, rounded
from levels.placement import Placement

_TAMPERED = "tampered"
_ADDED_RADIUS = 0.3
_Amount = Annotated[float, Field(description="push: velocity to add; move, add: the place")]


def simulate_intervention(
    puzzle: Puzzle,
    x: Coordinate,
    y: Coordinate,
    radius: Radius,
    change: Kind,
    object_name: Annotated[str, Field(max_length=80, description="add: a name for the new ball")],
    at_step: Annotated[int, Field(ge=0, lt=MAX_STEPS)] = 0,
    at_contact: Annotated[
        tuple[str, ...], Field(description="In place of at_step: two objects, when they first meet")
    ] = (),
    change_x: _Amount = 0.0,
    change_y: _Amount = 0.0,
    added_radius: float = _ADDED_RADIUS,
) -> ToolResult:
    """Ask what if: try a red ball, stop at a step or a contact, push, move, add or remove an
    object, and go on. Tells how that ended. It never wins the episode."""
    if at_contact and (at_step or len(at_contact) != 2):
        raise BadCall("Give either at_step, or at_contact with the names of two objects.")
    when: When = (at_contact[0], at_contact[1]) if at_contact else at_step
    made = from_form(change, object_name, when, change_x, change_y, added_radius)
    try:
        seen = puzzle.observe(Placement(x, y, radius), follow=(), interventions=(made,))
    except InputError as error:
        raise BadCall(str(error)) from None
    (step,) = seen.film.changed_at
    outcome = {
        _TAMPERED: True,
        "changed_at": step,
        "goal_reached": seen.solved,
        "steps": seen.steps,
        "least_gap": seen.closest_gap,
        **ending(seen),
    }
    reached = "the goal is reached" if seen.solved else "the goal is not reached"
    lines = [wording.approach_line(seen), wording.end_line(seen)]
    lines[:0] = [] if seen.solved else [wording.outcome(seen)]
    # It has no trial and no verdict, so nothing that learns from tries can take it for one.
    summary = f"What if, not a try: after the {change} at step {step}, {reached}."
    return ToolResult(summary=summary, data=rounded(outcome), details="\n".join(lines))


def is_tampered(result: ToolResult) -> bool:
    return result.data.get(_TAMPERED) is True


def branch_in(call: ToolCall, result: ToolResult) -> tuple[Placement, Intervention]:
    """All that is needed to replay a call that this tool has answered."""
    given: Data = {"change_x": 0.0, "change_y": 0.0, "added_radius": _ADDED_RADIUS}
    given |= call.arguments
    numbers = given["change_x"], given["change_y"], given["added_radius"]
    made = from_form(given["change"], given["object_name"], result.data["changed_at"], *numbers)
    return Placement(given["x"], given["y"], given["radius"]), made
