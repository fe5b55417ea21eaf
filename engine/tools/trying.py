"""The tools of every level that run the physics."""

from engine.physics.settings import HOLD_STEPS
from engine.tools.bench import (
    MOST_CONTACTS,
    Bench,
    Coordinate,
    Radius,
    StopStep,
    first_contacts,
    reported,
    rounded,
)
from engine.tools.tool import BadCall, ToolResult
from levels.placement import Placement


def simulate_action(bench: Bench, x: Coordinate, y: Coordinate, radius: Radius) -> ToolResult:
    """Try a red ball. Tells whether it won, where things ended and how close the goal pair came."""
    placement = Placement(x, y, radius)
    seen = bench.observe(placement, follow=())
    if seen.held_steps:
        summary = f"No win: touched for {seen.held_steps} of {HOLD_STEPS} steps."
    else:
        summary = f"No win: came within {seen.closest_gap:.3f}."
    outcome = {
        "final": {name: (end.x, end.y) for name, end in seen.final.items()},
        "closest_gap": seen.closest_gap,
        "closest_step": seen.closest_step,
        "final_gap": seen.final_gap,
        "held_steps": seen.held_steps,
    }
    return reported(placement, seen, summary, outcome)


def simulate_partial(
    bench: Bench, x: Coordinate, y: Coordinate, radius: Radius, stop_step: StopStep
) -> ToolResult:
    """Try a red ball up to a step. Tells the positions and velocities then."""
    placement = Placement(x, y, radius)
    seen = bench.observe(placement, stop_step)
    summary = f"{'Stopped' if seen.steps == stop_step else 'All at rest'} at step {seen.steps}."
    objects = {name: motion._asdict() for name, motion in seen.final.items()}
    return reported(placement, seen, summary, {"objects": objects})


def get_contact_log(bench: Bench) -> ToolResult:
    """List the last try's first contacts in time order."""
    trials = [result.trial for result in bench.earlier if result.trial]
    if not trials:
        raise BadCall("Nothing has been simulated yet: call simulate_action first.")
    contacts = bench.observe(Placement(**trials[-1].action), trials[-1].steps).contacts
    summary = f"{min(len(contacts), MOST_CONTACTS)} of {len(contacts)} contacts."
    return ToolResult(summary=summary, data=rounded(first_contacts(contacts)))


def finish(bench: Bench, x: Coordinate, y: Coordinate, radius: Radius) -> ToolResult:
    """Give your final red ball. This ends the episode, won or lost."""
    result = simulate_action(bench, x, y, radius)
    return result.model_copy(update={"verdict": result.verdict or "lost"})
