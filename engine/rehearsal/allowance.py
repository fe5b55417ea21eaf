"""Which scenes an evolution may rehearse on, and its share of the run's rollouts."""

from engine.rehearsal.stage import Rehearsal
from engine.runs.schedule import episode_id, schedule
from engine.runs.state import RunState
from engine.runs.tasks import puzzle_for


def rehearsal_for(state: RunState, round: int, allowance: int | None = None) -> Rehearsal | None:
    """It is given only scenes whose episodes have ended, and never a test seed or the gate's."""
    settings, rounds = state.settings, schedule(state.settings)
    seeds = [seed for each in rounds if each.learns and each.number <= round for seed in each.seeds]
    ids = {episode_id(settings.level, seed): seed for seed in seeds}
    scenes = {
        id: puzzle_for(settings, seed)
        for id, seed in ids.items()
        if id in state.episodes and state.episodes[id].end
    }
    if allowance is None:
        to_come = sum(each.learns and each.number >= round for each in rounds)
        allowance = (settings.rehearse - state.rehearsal_rollouts) // max(to_come, 1)
    return Rehearsal(scenes, allowance, f"{settings.rng}/{round}") if scenes else None
