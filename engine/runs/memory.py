"""What an episode is given to remember: part of a bank, some past wins, or nothing."""

from dataclasses import dataclass
from functools import cache

from engine.agents.builtin.evidence import recipe_with_record
from engine.agents.prompts import entry_text, prompt, rehearsal_text
from engine.agents.similarity import Neighbours
from engine.agents.transcripts import Detail, transcript
from engine.runs.events import Offer
from engine.runs.scene_retriever import retrieve_for
from engine.runs.settings import Settings
from engine.runs.state import RunState
from engine.tools.task import Task, WorkedOut
from engine.values import Data
from skills.bank import Bank
from skills.entries import KINDS, Entry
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
    skills = {skill.id: skill for skill in bank.skills if skill.recipe}

    @cache
    def here(id: str) -> WorkedOut:
        return task.work_out(skills[id].recipe or {})

    def action_of(entry: Entry) -> Data | None:
        """None if it has no recipe, and empty if its recipe is not legal here."""
        return here(entry.id).action or {} if entry.id in skills else None

    def shown(entry: Entry) -> str:
        if entry.id not in skills:
            return entry_text(entry)
        worked_out = here(entry.id).text + rehearsal_text(skills[entry.id])
        return f"{entry_text(entry)}\n  in this scene: {worked_out}"

    if settings.retriever == "scene":
        entries = retrieve_for(task, bank, settings, action_of, shown)
    else:
        best, mistakes = retrieve(bank, settings)
        entries = [*best, *(mistakes if settings.mistakes else [])]
    lists = {kind: "\n".join(shown(e) for e in entries if e.kind == kind) for kind in KINDS}
    return Memory(
        text="\n\n".join(prompt(f"memory_{k}s", entries=text) for k, text in lists.items() if text),
        retrieved=tuple(entry.id for entry in entries),
        offers=tuple(
            Offer(
                skill=id,
                recipe=recipe_with_record(skill),
                action=here(id).action,
                pinned=skill.pinned,
            )
            for id in (entry.id for entry in entries)
            if (skill := skills.get(id))
        ),
        bank=bank.version,
        curated=bank.curated,
    )


def from_wins(state: RunState, wins: Neighbours, task: Task) -> Memory:
    nearest = [state.episodes[id] for id in wins.nearest(task.features(), WINS_RECALLED)]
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
