"""What an episode is given to remember: part of a bank, some past wins, or nothing."""

from dataclasses import dataclass

from engine.agents.prompts import entry_text, prompt
from engine.agents.similarity import distances
from engine.agents.transcripts import Detail, transcript
from engine.models.catalog import BUILTIN
from engine.runs.events import Offer
from engine.runs.settings import Settings
from engine.runs.state import RunState
from engine.runs.tasks import features_of
from engine.tools.task import Task
from skills.bank import Bank
from skills.entries import Entry
from skills.retrieval import retrieve

WINS_RECALLED = 3


@dataclass(frozen=True)
class Memory:
    text: str = ""
    retrieved: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
    bank: int | None = None
    curated: bool = False


def from_bank(settings: Settings, bank: Bank, task: Task) -> Memory:
    skills, mistakes = retrieve(bank, settings)
    mistakes = mistakes if settings.mistakes else []
    # Recipes come with the built-in agent, whether it reads them or wrote them.
    with_recipes = settings.with_recipes or BUILTIN in (settings.model, settings.evolver_model)
    recipes = {skill.id: skill.recipe for skill in skills if skill.recipe and with_recipes}
    worked_out = {id: task.work_out(recipe) for id, recipe in recipes.items()}

    def shown(entry: Entry) -> str:
        here = worked_out.get(entry.id)
        return entry_text(entry) + (f"\n  in this scene: {here.text}" if here else "")

    parts = [
        prompt(name, entries="\n".join(map(shown, entries)))
        for name, entries in (("memory_skills", skills), ("memory_mistakes", mistakes))
        if entries
    ]
    return Memory(
        text="\n\n".join(parts),
        retrieved=tuple(entry.id for entry in (*skills, *mistakes)),
        offers=tuple(
            Offer(skill=id, recipe=recipe, action=worked_out[id].action)
            for id, recipe in recipes.items()
        ),
        bank=bank.version,
        curated=bank.curated,
    )


def from_wins(state: RunState, round: int, task: Task) -> Memory:
    """Only those of earlier rounds, so that it does not matter in which order a round is played."""
    wins = {
        each.id: each
        for each in state.episodes.values()
        if each.outcome == "won" and each.start.round < round and each.start.phase != "test"
    }
    scenes = {id: features_of(state.settings, each.start.seed) for id, each in wins.items()}
    away = distances(task.features(), scenes)
    nearest = [wins[id] for id in sorted(wins, key=lambda id: (away[id], id))[:WINS_RECALLED]]
    if not nearest:
        return Memory()
    told = "\n\n".join(transcript(each, Detail.BRIEF, with_reward=False) for each in nearest)
    return Memory(
        text=prompt("memory_wins", episodes=told),
        retrieved=tuple(each.id for each in nearest),
        offers=tuple(
            Offer(skill=each.id, recipe={}, action=trial.action)
            for each in nearest
            if (trial := each.results[-1].trial)
        ),
        curated=any(each.assisted for each in nearest),
    )
