"""Every built-in level, by name."""

from difflib import get_close_matches

from levels.errors import LevelError
from levels.level import Level
from levels.paper import (
    basket_case,
    catapult,
    cliffhanger,
    down_to_earth,
    falling_into_place,
    pass_the_parcel,
    tipping_point,
    two_body_problem,
)

LEVELS: dict[str, Level] = {
    level.name: level
    for level in (
        down_to_earth.LEVEL,
        two_body_problem.LEVEL,
        falling_into_place.LEVEL,
        basket_case.LEVEL,
        cliffhanger.LEVEL,
        tipping_point.LEVEL,
        pass_the_parcel.LEVEL,
        catapult.LEVEL,
    )
}


def find_level(text: str) -> Level:
    """The level of that name, in any letter case and with - or _ between its words."""
    name = "_".join(text.lower().replace("-", " ").split())
    if name in LEVELS:
        return LEVELS[name]
    nearest = get_close_matches(name[:80], LEVELS, n=1, cutoff=0.5)
    guess = f" Did you mean {nearest[0]}?" if nearest else ""
    raise LevelError(
        f"There is no level {text[:80]!r}.{guess} The levels are: {', '.join(LEVELS)}."
    )
