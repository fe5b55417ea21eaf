"""The mistakes that a lost episode can show, each with the test that it did."""

from engine.core.agents import EvolverInput
from engine.core.episode import Episode
from engine.tasks.puzzles.builtin.actor import tries_in
from skills.edits import Edit

NEAR = 1.0
"""A gap that counts as a near miss."""
OFTEN = 3

_IDLE = {
    "description": "Trying places that make no difference",
    "why": "Several tries ended with the goal pair exactly as far apart.",
    "fix": "Aim at or beside things that move, and leave a place that had no effect.",
}
_BRIEF = {
    "description": "Making the pair touch, but not stay",
    "why": "They met, but not for long enough without a break.",
    "fix": "Keep the place, and change the height or the radius a little.",
}
_CLOSE = {
    "description": "Coming close without touching",
    "why": f"The closest try brought the pair within {NEAR:g}, but none made them touch.",
    "fix": "Vary the closest try in small steps.",
}
_FAR = {
    "description": "Never bringing the pair near",
    "why": f"Every measured try left the pair more than {NEAR:g} apart.",
    "fix": "Try another object, the other side or a very different radius.",
}
_REFUSED = {
    "description": "Spending turns on refused calls",
    "why": "An illegal placement or a bad call costs a turn and shows nothing.",
    "fix": "Look at the scene first, and keep the ball clear of every object.",
}


def mistake_edits(inputs: EvolverInput) -> list[Edit]:
    known = {mistake.description: mistake for mistake in inputs.bank.mistakes}
    edits = []
    for content in (_IDLE, _BRIEF, _CLOSE, _FAR, _REFUSED):
        shown = tuple(each.id for each in inputs.losses if content in _shown_by(each))
        same = known.get(content["description"])
        if shown and same is None:
            edits.append(Edit(op="add", kind="mistake", content=content, episodes=shown))
        elif shown and same and not same.pinned:
            edits.append(Edit(op="support", kind="mistake", targets=(same.id,), episodes=shown))
    return edits


def _shown_by(loss: Episode) -> list[dict[str, str]]:
    tries, shown = tries_in(loss), []
    if sum(each.idle for each in tries) >= OFTEN:
        shown.append(_IDLE)
    if any(each.held_steps for each in tries):
        shown.append(_BRIEF)
    elif tries:
        shown.append(_CLOSE if min(each.closest_gap for each in tries) <= NEAR else _FAR)
    if any(result.is_error for result in loss.results):
        shown.append(_REFUSED)
    return shown
