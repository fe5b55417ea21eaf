"""How recipes fared in a round, and the record of those that an Evolver may not rewrite."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.agents.builtin.evidence import Evidence, Shot
from engine.agents.builtin.search import offered
from engine.agents.builtin.tries import placements_in
from engine.agents.builtin.view import View
from engine.agents.lesson import Lesson
from engine.models.chat import ToolCall
from engine.runs.episode import Episode
from engine.tools.recipe import EVIDENCE
from engine.tools.task import LOOK
from levels.placement import Placement
from skills.edits import Edit
from skills.entries import Skill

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

    def shot(self, placement: Placement) -> Shot:
        positions = dict(self.view.positions)
        return Shot(episode=self.episode.id, placement=placement, positions=positions)


def played_in(lesson: Lesson) -> list[Played]:
    return [
        Played(each, View.of(lesson.tasks[each.id].call(ToolCall(name=LOOK), ()).data))
        for each in lesson.episodes
    ]


def record_of(skill: Skill, round: Sequence[Played]) -> Edit | None:
    """The edit that adds the round's tries and wins to a skill, and leaves its words alone."""
    tried = [each for each in round if skill.id in each.skills_tried]
    if not (tried and skill.recipe):
        return None
    won = [each.episode.id for each in tried if each.skills_tried[skill.id] == each.winner]
    lost = [each.episode.id for each in tried if not each.winner]
    old = Evidence.read(skill.recipe)
    new = old.model_copy(update={"tried": old.tried + len(tried), "won": old.won + len(won)})
    # One of the Evolver's own would now lose its place. This one stays, so its score must tell.
    is_failing = new.tried >= FAIR_TRIAL and new.promise < Evidence().promise
    missed = [each.episode.id for each in tried if each.episode.id not in (*won, *lost)]
    notes = new.model_dump(mode="json", exclude_none=True)
    content = {"recipe": skill.recipe | {EVIDENCE: notes}, "failed": missed if is_failing else []}
    return Edit(op="record", targets=(skill.id,), content=content, episodes=(*won, *lost))
