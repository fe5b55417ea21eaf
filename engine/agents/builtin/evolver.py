"""The built-in Evolver: wins become recipes, and those that keep failing make way for them."""

from collections import Counter
from dataclasses import dataclass, field

from engine.agents.builtin.evidence import Evidence, Shot, recipe_in
from engine.agents.builtin.frames import Frame, best_frame
from engine.agents.builtin.mistakes import NEAR, mistake_edits
from engine.agents.builtin.search import offered
from engine.agents.builtin.tries import placements_in, tries_in
from engine.agents.builtin.view import View, apart
from engine.agents.builtin.wording import skill_content
from engine.agents.lesson import Lesson
from engine.models.chat import ToolCall
from engine.runs.episode import Episode
from engine.tools.recipe import Recipe
from engine.tools.task import LOOK
from levels.placement import Placement
from skills.bank import Bank
from skills.edits import Edit, Op
from skills.entries import Skill

KEPT_WINS = 2
"""Later wins that a skill remembers, as evidence for the frame."""
KIN = 0.7
"""A placement this near to a skill's is built on that skill."""
TWIN = 0.05
FAIR_TRIAL = 2
"""Tries before a recipe that has won somewhere can lose its place."""
MOST_PARTIAL = 3


async def builtin_evolver(lesson: Lesson) -> list[Edit]:
    if not lesson.episodes:
        return []
    looks = {id: task.call(ToolCall(name=LOOK), ()) for id, task in lesson.tasks.items()}
    draft = _Draft(lesson, {id: View.of(look.data) for id, look in looks.items()})
    if lesson.name == "mistakes":
        for loss in lesson.losses:
            draft.keep_near_miss(loss)
        return draft.edits + mistake_edits(lesson)
    frame = draft.frame([draft.shot(win, placements_in(win)[-1]) for win in lesson.wins])
    for skill in lesson.bank.skills:
        draft.review(skill, frame)
    for win in lesson.wins:
        winner = placements_in(win)[-1]
        if winner not in draft.offers(win).values():
            draft.admit(win, Evidence(shots=(draft.shot(win, winner),)), frame)
    return draft.edits


@dataclass
class _Draft:
    """One pass's edits so far. Each is chosen against the bank as the earlier ones leave it."""

    lesson: Lesson
    views: dict[str, View]
    edits: list[Edit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.bank: Bank = self.lesson.bank
        self.view = self.views[self.lesson.episodes[0].id]

    def frame(self, new_wins: list[Shot]) -> Frame:
        own = self._own()
        wins = [
            shot for _, evidence in own.values() if not evidence.partial for shot in evidence.shots
        ]
        in_use = Counter((recipe.anchor, recipe.mirror) for recipe, _ in own.values())
        usual = in_use.most_common(1)[0][0] if in_use else (self.view.goal[0], "")
        return best_frame(wins + new_wins, usual)

    def review(self, skill: Skill, frame: Frame) -> None:
        """Bring a skill up to date with how it fared in this round."""
        tried, won = [], []
        for episode in self.lesson.episodes:
            done, placement = placements_in(episode), self.offers(episode).get(skill.id)
            if placement in done:
                tried.append(episode)
                if episode.outcome == "won" and placement == done[-1]:
                    won.append(self.shot(episode, done[-1]))
        # A win by other means is no evidence for this skill, but a loss is evidence against it.
        cited = (*(shot.episode for shot in won), *(e.id for e in tried if e.outcome == "lost"))
        if skill.id not in (own := self._own()):
            if cited and not skill.pinned:
                self._make(Edit(op="support", targets=(skill.id,), episodes=cited))
            return
        recipe, old = own[skill.id]
        shots = won if won and old.partial else [*old.shots, *won]
        evidence = Evidence(
            shots=(shots[0], *shots[1:][-KEPT_WINS:]),
            partial=old.partial and not won,
            tried=old.tried + len(tried),
            won=old.won + len(won),
        )
        if frame != (recipe.anchor, recipe.mirror):
            recipe = shots[0].recipe(*frame)
            evidence = evidence.model_copy(update={"tried": 0, "won": 0})
            if self._has_twin(recipe, but=skill.id):
                self._make(Edit(op="retire", targets=(skill.id,)))
                return
        elif not tried:
            return
        content = skill_content(recipe, evidence, self._titles(but=skill.id))
        self._make(Edit(op="refine", targets=(skill.id,), content=content, episodes=cited))

    def keep_near_miss(self, loss: Episode) -> None:
        leads = [each for each in tries_in(loss) if not each.idle and each.closest_gap <= NEAR]
        if leads and all(evidence.partial for _, evidence in self._own().values()):
            shot = self.shot(loss, leads[0].placement)
            self.admit(loss, Evidence(shots=(shot,), partial=True), self.frame([]))

    def admit(self, episode: Episode, evidence: Evidence, frame: Frame) -> None:
        """Add a new recipe, if the Retriever has room for it or a weaker one can go."""
        shot, own, settings = evidence.shots[0], self._own(), self.lesson.settings
        recipe = shot.recipe(*frame)
        if self._has_twin(recipe):
            return
        room = max(min(settings.top_skills, settings.max_skills), 1)
        if len(own) >= (min(room, MOST_PARTIAL) if evidence.partial else room):
            judged = {
                id: old.promise
                for id, (_, old) in own.items()
                if old.partial or old.tried >= FAIR_TRIAL
            }
            weakest = min(judged, key=judged.__getitem__, default=None)
            if weakest is None or judged[weakest] >= evidence.promise:
                return
        else:
            weakest = None
        offers = self.offers(episode)
        kin = {id: apart(at, Placement(*shot.placement)) for id, at in offers.items()}
        nearest = sorted(kin, key=kin.__getitem__)[:1]
        parents = tuple(id for id in nearest if kin[id] < KIN and id in self.bank.entries)
        content = skill_content(recipe, evidence, self._titles())
        replaces = parents == (weakest,)
        op: Op = "replace" if replaces else "add"
        self._make(Edit(op=op, targets=parents, content=content, episodes=(episode.id,)))
        if weakest and not replaces:
            self._make(Edit(op="retire", targets=(weakest,)))

    def shot(self, episode: Episode, placement: Placement) -> Shot:
        positions = dict(self.views[episode.id].positions)
        return Shot(episode=episode.id, placement=placement, positions=positions)

    def offers(self, episode: Episode) -> dict[str, Placement]:
        places = {
            each.skill: offered(each, self.views[episode.id]) for each in episode.start.offers
        }
        return {id: placement for id, placement in places.items() if placement}

    def _own(self) -> dict[str, tuple[Recipe, Evidence]]:
        """The skills that this Evolver wrote for such scenes, and may still change."""
        cast = self.view.positions.keys()
        return {
            skill.id: (recipe, evidence)
            for skill in self.bank.skills
            if skill.author == "evolver" and skill.id not in self.lesson.protected
            if not (skill.pinned or skill.muted)
            if (recipe := recipe_in(skill.recipe)) and {recipe.anchor, recipe.mirror} <= {"", *cast}
            if (evidence := Evidence.read(skill.recipe or {})).shots
            if all(shot.positions.keys() == cast for shot in evidence.shots)
        }

    def _has_twin(self, recipe: Recipe, but: str = "") -> bool:
        others = (recipe_in(skill.recipe) for skill in self.bank.skills if skill.id != but)
        return any(
            (other.anchor, other.mirror) == (recipe.anchor, recipe.mirror)
            and apart(*(Placement(each.dx, each.dy, each.radius) for each in (recipe, other)))
            < TWIN
            for other in others
            if other
        )

    def _titles(self, but: str = "") -> set[str]:
        return {skill.title for skill in self.bank.skills if skill.id != but}

    def _make(self, edit: Edit) -> None:
        revision = self.lesson.revised([*self.edits, edit])
        self.edits, self.bank = list(revision.applied), revision.bank
