"""The gate: a new bank stands only if it does no worse than the old on seeds kept for this."""

from engine.runs.briefing import brief
from engine.runs.episode import Episode
from engine.runs.events import GateJudged
from engine.runs.folder import Run
from engine.runs.jobs import Crew, EpisodeJob
from engine.runs.memory import from_bank
from engine.runs.schedule import Round
from engine.runs.settings import GATE_SEEDS
from engine.runs.steering import Steering
from engine.runs.tasks import puzzle_for
from skills.bank import Bank


async def judge_bank(run: Run, round: int, new: Bank, crew: Crew, steering: Steering) -> GateJudged:
    settings, old = run.settings, run.bank()
    first = max([GATE_SEEDS - 1, (old.seen.get(settings.level) or [0])[-1]]) + 1
    trial = Round(round, "gate", tuple(range(first, first + settings.gate_size)))

    async def play(seed: int, side: str, bank: Bank) -> Episode:
        task = puzzle_for(settings, seed)
        start = brief(settings, trial, seed, task, from_bank(settings, bank, task))
        id = f"{start.episode}/{side}"
        if id not in run.state.episodes:
            run.record(start.model_copy(update={"episode": id}))
        if not (episode := run.state.episodes[id]).end:
            await crew(EpisodeJob(settings, task, episode), run.record, steering.before_turn)
        return episode

    pairs = [(await play(seed, "old", old), await play(seed, "new", new)) for seed in trial.seeds]
    won = [sum(pair[side].outcome == "won" for pair in pairs) for side in (0, 1)]
    # A loss or an error counts as a whole episode, so that giving up early gains nothing.
    turns = [
        sum(len(p[side].turns) if p[side].outcome == "won" else settings.turns for p in pairs)
        for side in (0, 1)
    ]
    return GateJudged(
        round=round,
        seeds=trial.seeds,
        won=(won[0], won[1]),
        turns=(turns[0], turns[1]),
        accepted=(won[1], -turns[1]) >= (won[0], -turns[0]),
    )
