"""What an Actor is told as an episode starts. Methods differ in as little of it as they can."""

from engine.agents.prompts import prompt
from engine.models.chat import ToolCall
from engine.runs.events import EpisodeStarted
from engine.runs.memory import Memory
from engine.runs.schedule import Round, episode_id
from engine.runs.settings import Settings
from engine.runs.tasks import variant_of
from engine.tools.task import LOOK, SUBMIT, Task


def brief(
    settings: Settings, round: Round, seed: int, task: Task, memory: Memory
) -> EpisodeStarted:
    trials = 2 if settings.rules.play == "two_trials" else 1
    turns = -(-settings.turns // trials)
    start = EpisodeStarted(
        episode=episode_id(settings.level, seed),
        seed=seed,
        variant=variant_of(settings, seed),
        phase=round.phase,
        round=round.number,
        max_turns=turns,
        trials=trials,
        second_turns=settings.turns - turns if trials > 1 else None,
        bank=memory.bank,
        curated=memory.curated,
        retrieved=memory.retrieved,
        offers=memory.offers,
        system=prompt("actor", task=task.description, turns=turns, submit=SUBMIT),
        prompt="\n\n".join(filter(None, [memory.text, prompt("begin")])),
        tools=task.tools,
    )
    return _without_tools(start, task) if settings.rules.play == "one_answer" else start


def _without_tools(start: EpisodeStarted, task: Task) -> EpisodeStarted:
    return start.model_copy(
        update={
            "max_turns": 1,
            "system": prompt("direct", task=task.description),
            "prompt": task.call(ToolCall(name=LOOK), ()).text,
            "tools": (),
            "answer_schema": next(tool.parameters for tool in task.tools if tool.name == SUBMIT),
        }
    )
