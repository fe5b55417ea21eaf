"""A rollout is a pure function of scene, placement, physics and interventions."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import pairwise

from engine.core.workers import start_pool
from engine.physics.engines import start
from engine.physics.intervener import Intervener
from engine.physics.interventions import Intervention
from engine.physics.records import Contact, Film, Observation, Verdict
from engine.physics.settings import MAX_STEPS, PAPER_PHYSICS, Physics
from levels.geometry import gap
from levels.placement import Placement
from levels.scene import Scene
from levels.shapes import Ball

_GAP_TOLERANCE = 1e-4
TRIALS_PER_WORKER = 200
"""Fewer than this take less time than starting a process for them."""
_CHUNK = 50


def judge(scene: Scene, placement: Placement | None, physics: Physics = PAPER_PHYSICS) -> Verdict:
    simulation = start(scene, placement, physics)
    for _ in simulation.run(MAX_STEPS):
        pass
    return Verdict(simulation.solved, simulation.step)


def wins_soon(scene: Scene, placement: Placement | None, physics: Physics, patience: int) -> bool:
    """For searches: it gives up if the goal pair is apart after that step. A win is a true one."""
    simulation = start(scene, placement, physics)
    for step in simulation.run(MAX_STEPS):
        if step > patience and not simulation.held:
            break
    return simulation.solved


def observe(
    scene: Scene,
    placement: Placement | None,
    stop_step: int = MAX_STEPS,
    physics: Physics = PAPER_PHYSICS,
    follow: Collection[str] | None = None,
    interventions: Sequence[Intervention] = (),
) -> Observation:
    """Filming takes as long as the physics, so it can keep to the goal pair and `follow`."""
    simulation = start(scene, placement, physics)
    contacts: list[Contact] = []
    simulation.contacts = contacts
    moving = (shape.name for shape in simulation.objects if shape.dynamic)
    filmed = [name for name in moving if follow is None or name in (*follow, *scene.goal)]
    steps = simulation.run(min(stop_step, MAX_STEPS))
    intervener = (
        Intervener(simulation, scene.goal, interventions, contacts) if interventions else None
    )
    if intervener:
        filmed = list(dict.fromkeys([*filmed, *(each.name for each in interventions)]))
        steps = intervener.along(steps)
    camera = (intervener or simulation).camera(filmed)
    camera.shoot()
    holds = [0]
    for _ in steps:
        camera.shoot()
        holds.append(simulation.held)
    tracks = {name: tuple(map(tuple, camera.track(name).tolist())) for name in filmed}
    film = Film(simulation.solved, simulation.step, simulation.objects, tracks)
    film = intervener.edited(film) if intervener else film
    closest_gap, closest_step = (0.0, holds.index(1)) if any(holds) else _closest(film, scene.goal)
    pair = (film.shape_at(name, closest_step) for name in scene.goal)
    return Observation(
        film=film,
        contacts=tuple(contacts),
        final=simulation.motions(),
        closest_gap=closest_gap,
        closest_step=closest_step,
        closest_at={shape.name: (shape.x, shape.y) for shape in pair},
        final_gap=0.0 if holds[-1] else _gap_at(film, scene.goal, film.steps),
        held_steps=max(holds),
    )


def _gap_at(film: Film, pair: tuple[str, str], step: int) -> float:
    return gap(film.shape_at(pair[0], step), film.shape_at(pair[1], step))


def _closest(film: Film, pair: tuple[str, str]) -> tuple[float, int]:
    """The least gap and its step. A step is measured only if the pair may have come closer."""
    best, best_step = _gap_at(film, pair, film.steps), film.steps
    at_least = -math.inf
    strides = zip(*(_strides(film, name) for name in pair), strict=True)
    for step, (one, other) in enumerate(strides):
        at_least -= one + other
        if at_least < best - _GAP_TOLERANCE:
            at_least = _gap_at(film, pair, step)
            if at_least < best:
                best, best_step = at_least, step
    return best, best_step


def _strides(film: Film, name: str) -> list[float]:
    """For each step, the furthest that any point of an object's outline can have moved in it."""
    track, shape = film.tracks.get(name), film.shape_at(name, 0)
    if track is None:
        return [0.0] * (film.steps + 1)
    corners = () if isinstance(shape, Ball) else (p for part in shape.parts() for p in part)
    reach = max((math.hypot(*corner) for corner in corners), default=0.0)
    return [0.0] + [
        math.hypot(x - x0, y - y0) + reach * abs(turn - turn0)
        for (x0, y0, turn0), (x, y, turn) in pairwise(track)
    ]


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
