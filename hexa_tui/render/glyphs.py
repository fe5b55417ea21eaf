"""Which character stands for each pattern of dots in a cell."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hexa_tui.render.picture import Glyphs

# What each ASCII character looks like, as four rows of two dots. The nearest one is drawn.
_LIKENESSES = (
    ("#", "## ## ## ##"),
    ("_", ".. .. .. ##"),
    ("-", ".. ## .. .."),
    ("-", ".. .. ## .."),
    ("=", ".. ## ## .."),
    ('"', "## .. .. .."),
    ('"', "## ## .. .."),
    ("=", ".. .. ## ##"),
    ("o", ".. ## ## ##"),
    ("*", "## ## ## .."),
    ("|", "#. #. #. #."),
    ("|", ".# .# .# .#"),
    ("/", ".# .# #. #."),
    ("\\", "#. #. .# .#"),
    (".", ".. .. #. .."),
    (".", ".. .. .# .."),
    (".", ".. .. .. #."),
    (".", ".. .. .. .#"),
    ("'", "#. .. .. .."),
    ("'", ".# .. .. .."),
    ("'", ".. #. .. .."),
    ("'", ".. .# .. .."),
)


@dataclass(frozen=True)
class Alphabet:
    bits: NDArray[np.int64]
    """What each dot adds to its cell's pattern. A cell is two dots wide; rows come in order."""
    characters: NDArray[np.str_]
    """The character for each pattern."""

    @property
    def dots_down(self) -> int:
        return len(self.bits) // 2


@cache
def alphabet_of(glyphs: Glyphs) -> Alphabet:
    match glyphs:
        case Glyphs.BRAILLE:
            braille = [" ", *(chr(0x2800 + pattern) for pattern in range(1, 256))]
            return Alphabet(1 << np.array([0, 3, 1, 4, 2, 5, 6, 7]), np.array(braille))
        case Glyphs.BLOCKS:
            return Alphabet(1 << np.arange(4), np.array(list(" ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█")))
        case Glyphs.ASCII:
            return Alphabet(1 << np.arange(8), _nearest_ascii())


def _nearest_ascii() -> NDArray[np.str_]:
    looks = np.array([[dot == "#" for dot in dots if dot != " "] for _, dots in _LIKENESSES])
    patterns = np.arange(256)[:, None] >> np.arange(8) & 1
    nearest = (patterns[:, None] != looks).sum(axis=2).argmin(axis=1)
    return np.array([" ", *(_LIKENESSES[index][0] for index in nearest[1:])])
