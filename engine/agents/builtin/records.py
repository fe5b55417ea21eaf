"""How recipes fared in a round, and the record of those that an Evolver may not rewrite."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.agents.builtin.evidence import Evidence, Shot
from engine.agents.builtin.search import offered
from engine.agents.builtin.tries import placements_in
from engine.agents.builtin.view import View
from engine.agents.lesson import Lesson
from engine.models.chat import ToolCall
from engine.runs.episode import Episode
from engine.tools.task import LOOK
from engine.values import Data
from levels.placement import Placement
from skills.edits import Edit
from skills.entries import plain_fields

FAIR_TRIAL = 2
"""Tries before a recipe that has won somewhere can lose its place."""


@dataclass(frozen=True)
class Played:
    episode: Episode
    view: View

    @property
    def winner(self) -> Placement | None:
        return placements_in(self.episode)[-1] if self.episode.outcome == "won" else None

    @cached_property
    def skills_tried(self) -> dict[str, Placement]:
        done = placements_in(self.episode)
        places = {offer.skill: offered(offer, self.view) for offer in self.episode.start.offers}
        return {id: at for id, at in places.items() if at and at in done}

    def has_tried(self, id: str, recipe: Data) -> bool:
        """A person may have changed the skill's recipe since this episode."""
        given = (offer.recipe for offer in self.episode.start.offers if offer.skill == id)
        return id in self.skills_tried and plain_fields(next(given)) == plain_fields(recipe)

    def shot(self, placement: Placement) -> Shot:
        positions = dict(self.view.positions)
        return Shot(episode=self.episode.id, placement=placement, positions=positions)


def played_in(lesson: Lesson) -> list[Played]:
    return [
        Played(each, View.of(lesson.tasks[each.id].call(ToolCall(name=LOOK), ()).data))
        for each in lesson.episodes
    ]


def records(lesson: Lesson, round: Sequence[Played], own: Collection[str]) -> list[Edit]:
    """Edits that add the round's tries and wins to every skill but those of `own`."""
    # A bank that is being built afresh is shown without its pins, though they stay.
    offers = (offer for each in round for offer in each.episode.start.offers if offer.pinned)
    known = {offer.skill: (offer.recipe, Evidence.read(offer.recipe)) for offer in offers}
    known |= {s.id: (s.recipe, Evidence.of(s)) for s in lesson.bank.skills if s.recipe}
    return [
        _record(id, recipe, evidence, tried)
        for id, (recipe, evidence) in known.items()
        if id not in own and (tried := [each for each in round if each.has_tried(id, recipe)])
    ]


def _record(id: str, recipe: Data, evidence: Evidence, tried: Sequence[Played]) -> Edit:
    won = [each.episode.id for each in tried if each.skills_tried[id] == each.winner]
    cited = (*won, *(each.episode.id for each in tried if not each.winner))
    now = evidence.after(len(won), len(tried))
    # One of the Evolver's own would now lose its place. This one stays, so its score must tell.
    is_failing = now.tried >= FAIR_TRIAL and now.promise < Evidence().promise
    failed = [each.episode.id for each in tried if is_failing and each.episode.id not in cited]
    told = {"recipe": plain_fields(recipe), "won": len(won), "tried": len(tried), "failed": failed}
    return Edit(op="record", targets=(id,), content=told, episodes=cited)
