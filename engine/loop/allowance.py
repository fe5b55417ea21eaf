"""Which seeds an evolution may rehearse on, and its share of the run's rollouts."""

from itertools import islice

from engine.core.agents import Spender
from engine.core.settings import Settings
from engine.core.task_set import TaskSet
from engine.store.state import RunState

MOST_SCENES = 200
"""The latest. With more, testing one recipe would use up a long run's share."""

HEAD_START = 15
"""A share grows with the scenes played, plus this many, so that the first can find a win."""


def rehearsal_for(
    state: RunState, tasks: TaskSet, round: int, allowance: int | None = None
) -> Spender | None:
    """It is given only scenes whose episodes have ended, and never a test seed or the gate's."""
    settings = state.settings
    taught = ("warmup", "scored") if settings.rules.after_round != "nothing" else ("warmup",)
    played = (
        each.start
        for each in reversed(state.episodes.values())
        if each.end and each.start.phase in taught and each.start.round <= round
    )
    latest = sorted(islice(played, MOST_SCENES), key=lambda start: (start.round, start.seed))
    scenes = {start.episode: start.seed for start in latest}
    if allowance is None:
        allowance = _share(max(settings.rehearse - state.rehearsal_rollouts, 0), settings, round)
    key, recipes = f"{settings.rng}/{round}", tasks.recipes
    return recipes.rehearsal(scenes, allowance, key) if scenes and recipes else None


def _share(left: int, settings: Settings, round: int) -> int:
    """What an evolution leaves unspent goes to the later ones."""
    size, warm, seeds = settings.round_size, len(settings.warmup_seeds), len(settings.seeds)
    last = -(-seeds // size) if settings.rules.after_round != "nothing" else 0
    weights = [
        HEAD_START + min(warm + min(number * size, seeds), MOST_SCENES)
        for number in range(round, min(last, round + MOST_SCENES) + 1)
    ]
    later = max(last - round - MOST_SCENES, 0) * (HEAD_START + MOST_SCENES)
    return left * weights[0] // (sum(weights) + later) if weights else left
