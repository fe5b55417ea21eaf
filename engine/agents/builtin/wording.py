"""A recipe and its evidence, as the text of a skill."""

from collections.abc import Collection
from itertools import chain, count

from engine.agents.builtin.evidence import Evidence
from engine.tools.recipe import EVIDENCE, Recipe
from engine.values import Data

LONGEST_TITLE = 35


def skill_content(recipe: Recipe, evidence: Evidence, taken: Collection[str]) -> Data:
    """`taken` holds the titles of the other skills."""
    origin = evidence.shots[0]
    x, y, radius = origin.placement
    if evidence.rehearsed:
        record = f"In rehearsal it won {evidence.won} of {evidence.tried} scenes."
    elif not evidence.tried:
        record = "In this form it has yet to be tried in another scene."
    else:
        record = f"In other scenes it has won {evidence.won} of {evidence.tried} tries."
    start = "A near miss, not yet a win. Place" if evidence.partial else "Place"
    outcome = "came close" if evidence.partial else "won"
    notes = evidence.model_dump(mode="json", exclude_none=True)
    return {
        "title": _title(recipe, evidence.partial, taken),
        "principle": f"{start} the ball {recipe.in_words()}. {record}",
        "when_to_apply": "As a start for variations, when nothing better is known."
        if evidence.partial
        else "Early in an episode. If it comes close, vary it a little.",
        "example": f"({x:g}, {y:g}), radius {radius:g}, {outcome} in {origin.episode}.",
        "recipe": recipe.model_dump() | {EVIDENCE: notes},
    }


def _title(recipe: Recipe, partial: bool, taken: Collection[str]) -> str:
    size = "Big" if recipe.radius >= 1 else "Mid" if recipe.radius >= 0.6 else "Small"
    sides = ("behind", "ahead of") if recipe.mirror else ("left of", "right of")
    place = f"{abs(recipe.dx):.1f} {sides[recipe.dx >= 0]} {recipe.anchor}"
    title = f"Near miss {place}" if partial else f"{size} ball {place}"
    if len(title) > LONGEST_TITLE:
        title = f"{'Near' if partial else size}, {place}"
    endings = chain([""], (f" #{number}" for number in count(2)))
    titles = (_cut(title, LONGEST_TITLE - len(ending)) + ending for ending in endings)
    return next(each for each in titles if each not in taken)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
