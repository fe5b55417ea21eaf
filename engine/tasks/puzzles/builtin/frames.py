"""Which object a recipe is measured from, and whether it is mirrored: whatever makes wins agree."""

from collections.abc import Sequence
from statistics import fmean, median

from engine.tasks.puzzles.builtin.evidence import Example
from engine.tasks.puzzles.builtin.search import SceneModel, width

Frame = tuple[str, str]
"""A recipe's anchor and mirror."""

FEWEST_WINS = 3
HEIGHT_WEIGHT = 0.3
NOISE = 0.1
"""A spread that means nothing."""
INERTIA = 0.1
DOUBT = 1.5
"""Some frame fits a few wins by chance, so the fewer they are, the more a change must gain."""


def best_frame(wins: Sequence[Example], usual: Frame, view: SceneModel) -> Frame:
    """The frame in which the wins lie closest together."""
    if len(wins) < FEWEST_WINS:
        return usual
    # On a tie the narrower object wins: it is clearer which side it is on.
    names = [shape.name for shape in sorted(view.shapes, key=width)]

    def cost(frame: Frame) -> float:
        recipes = [win.recipe(*frame) for win in wins]
        across, up = [each.dx for each in recipes], [each.dy for each in recipes]
        changes = sum(new != old for new, old in zip(frame, usual, strict=True))
        spread = NOISE + _spread(across) + HEIGHT_WEIGHT * _spread(up)
        return spread * (1 + changes * (INERTIA + DOUBT / len(wins)))

    frames = ((anchor, mirror) for anchor in names for mirror in ("", *names) if mirror != anchor)
    return min(frames, key=cost)


def _spread(values: Sequence[float]) -> float:
    middle = median(values)
    return fmean(abs(value - middle) for value in values)
