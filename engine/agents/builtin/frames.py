"""Which object a recipe is measured from, and whether it is mirrored: whatever makes wins agree."""

from collections.abc import Sequence
from statistics import fmean, median

from engine.agents.builtin.evidence import Shot

Frame = tuple[str, str]
"""A recipe's anchor and mirror."""

HEIGHT_WEIGHT = 0.3
NOISE = 0.1
DOUBT = 1.5
"""Some frame fits a few wins by chance, so a change must gain this share over their count."""


def best_frame(wins: Sequence[Shot], usual: Frame) -> Frame:
    """The frame in which the wins lie closest together. All must be of scenes with one cast."""
    if len(wins) < 3:
        return usual
    names = list(wins[0].positions)

    def cost(frame: Frame) -> float:
        recipes = [win.recipe(*frame) for win in wins]
        across, up = [each.dx for each in recipes], [each.dy for each in recipes]
        changes = sum(new != old for new, old in zip(frame, usual, strict=True))
        spread = NOISE + _spread(across) + HEIGHT_WEIGHT * _spread(up)
        return spread * (1 + changes * (0.1 + DOUBT / len(wins)))

    frames = ((anchor, mirror) for anchor in names for mirror in ("", *names) if mirror != anchor)
    return min(frames, key=cost)


def _spread(values: Sequence[float]) -> float:
    middle = median(values)
    return fmean(abs(value - middle) for value in values)
