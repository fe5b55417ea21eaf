"""How recipes fared in a round, and the record of those that an Evolver may not rewrite."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.core.agents import EvolverInput
from engine.core.episode import Episode
from engine.core.values import Data
from engine.tasks.puzzles.builtin.actor import placements_in
from engine.tasks.puzzles.builtin.evidence import Evidence, Example
from engine.tasks.puzzles.builtin.search import SceneModel, offered
from engine.tasks.puzzles.rehearsal import looked_at
from levels.placement import Placement
from skills.edits import Edit
from skills.entries import plain_fields

FAIR_TRIAL = 2
"""Tries before a recipe that has won somewhere can lose its place."""


@dataclass(frozen=True)
class SeenEpisode:
    episode: Episode
    scene: SceneModel

    @property
    def winner(self) -> Placement | None:
        return placements_in(self.episode)[-1] if self.episode.outcome == "won" else None

    @cached_property
    def skills_tried(self) -> dict[str, Placement]:
        done = placements_in(self.episode)
        places = {offer.skill: offered(offer, self.scene) for offer in self.episode.start.offers}
        return {id: at for id, at in places.items() if at and at in done}

    def has_tried(self, id: str, recipe: Data) -> bool:
        """A person may have changed the skill's recipe since this episode."""
        given = (offer.recipe for offer in self.episode.start.offers if offer.skill == id)
        return id in self.skills_tried and plain_fields(next(given)) == plain_fields(recipe)

    def example(self, placement: Placement) -> Example:
        positions = dict(self.scene.positions)
        return Example(episode=self.episode.id, placement=placement, positions=positions)


def played_in(inputs: EvolverInput) -> list[SeenEpisode]:
    return [SeenEpisode(each, SceneModel.of(looked_at(inputs, each))) for each in inputs.episodes]


def records(inputs: EvolverInput, round: Sequence[SeenEpisode], own: Collection[str]) -> list[Edit]:
    """Edits that add the round's tries and wins to every skill but those of `own`."""
    # A bank that is being built afresh is shown without its pins, though they stay.
    offers = (offer for each in round for offer in each.episode.start.offers if offer.pinned)
    known = {offer.skill: (offer.recipe, Evidence.read(offer.recipe)) for offer in offers}
    known |= {s.id: (s.recipe, Evidence.of(s)) for s in inputs.bank.skills if s.recipe}
    return [
        _record(id, recipe, evidence, tried)
        for id, (recipe, evidence) in known.items()
        if id not in own and (tried := [each for each in round if each.has_tried(id, recipe)])
    ]


def _record(id: str, recipe: Data, evidence: Evidence, tried: Sequence[SeenEpisode]) -> Edit:
    won = [each.episode.id for each in tried if each.skills_tried[id] == each.winner]
    cited = (*won, *(each.episode.id for each in tried if not each.winner))
    now = evidence.after(len(won), len(tried))
    # One of the Evolver's own would now lose its place. This one stays, so its score must tell.
    is_failing = now.tried >= FAIR_TRIAL and now.promise < Evidence().promise
    failed = [each.episode.id for each in tried if is_failing and each.episode.id not in cited]
    told = {"recipe": plain_fields(recipe), "won": len(won), "tried": len(tried), "failed": failed}
    return Edit(op="record", targets=(id,), content=told, episodes=cited)
