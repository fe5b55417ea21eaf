"""Many rollouts at once, over several processes."""

from collections.abc import Iterable
from functools import partial

from engine.core.workers import start_pool
from engine.physics.records import Verdict
from engine.physics.rollout import judge
from engine.physics.settings import PAPER_PHYSICS, Physics
from levels.placement import Placement
from levels.scene import Scene

TRIALS_PER_WORKER = 200
"""Fewer than this take less time than starting a process for them."""
_CHUNK = 50


def judge_all(
    trials: Iterable[tuple[Scene, Placement | None]], jobs: int, physics: Physics = PAPER_PHYSICS
) -> list[Verdict]:
    """The trials' verdicts, in their order, from at most `jobs` processes."""
    listed = list(trials)
    judge_one = partial(_judge_trial, physics)
    workers = min(jobs, len(listed) // TRIALS_PER_WORKER)
    if workers <= 1:
        return list(map(judge_one, listed))
    with start_pool(workers) as pool:
        return list(pool.map(judge_one, listed, chunksize=_CHUNK))


def _judge_trial(physics: Physics, trial: tuple[Scene, Placement | None]) -> Verdict:
    return judge(*trial, physics)
