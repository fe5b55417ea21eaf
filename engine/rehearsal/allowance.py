"""Which scenes an evolution may rehearse on, and its share of the run's rollouts."""

from itertools import accumulate

from engine.rehearsal.stage import Rehearsal
from engine.runs.schedule import Round, episode_id, schedule
from engine.runs.state import RunState
from engine.runs.tasks import puzzle_for

MOST_SCENES = 200
"""The latest. With more, testing one recipe would use up a long run's share."""
HEAD_START = 15
"""A share grows with the scenes played, plus this many, so that the first can find a win."""


def rehearsal_for(state: RunState, round: int, allowance: int | None = None) -> Rehearsal | None:
    """It is given only scenes whose episodes have ended, and never a test seed or the gate's."""
    settings, rounds = state.settings, schedule(state.settings)
    seeds = [seed for each in rounds if each.learns and each.number <= round for seed in each.seeds]
    ids = {episode_id(settings.level, seed): seed for seed in seeds}
    ended = [id for id in ids if id in state.episodes and state.episodes[id].end]
    scenes = {id: puzzle_for(settings, ids[id]) for id in ended[-MOST_SCENES:]}
    if allowance is None:
        allowance = _share(max(settings.rehearse - state.rehearsal_rollouts, 0), rounds, round)
    return Rehearsal(scenes, allowance, f"{settings.rng}/{round}") if scenes else None


def _share(left: int, rounds: list[Round], round: int) -> int:
    """What an evolution leaves unspent goes to the later ones."""
    learning = [each for each in rounds if each.learns]
    played = accumulate(len(each.seeds) for each in learning)
    weights = [
        HEAD_START + min(scenes, MOST_SCENES)
        for each, scenes in zip(learning, played, strict=True)
        if each.number >= round
    ]
    return left * weights[0] // sum(weights) if weights else left
