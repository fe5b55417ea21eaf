"""A rollout is a pure function of scene, placement, physics and interventions."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from engine.core.workers import spread
from engine.physics.engines import start
from engine.physics.intervener import Intervener
from engine.physics.interventions import Intervention
from engine.physics.records import Contact, Film, Observation, Track, Verdict
from engine.physics.settings import MAX_STEPS, PAPER_PHYSICS, Physics
from levels.geometry import gap
from levels.placement import Placement
from levels.scene import Scene

TRIALS_PER_WORKER = 200
"""Fewer than this take less time than starting a process for them."""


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
    listen: bool = False,
) -> Observation:
    """`follow` keeps the film to the goal pair and those objects. `listen` notes the contacts on
    the way; without it, reading them costs a replay."""
    from engine.physics.gaps import closest_step  # A verdict needs no numpy.

    simulation = start(scene, placement, physics)
    contacts: list[Contact] = []
    find_contacts = partial(_replayed_contacts, scene, placement, stop_step, physics)
    if listen or interventions:
        simulation.contacts, find_contacts = contacts, partial(list, contacts)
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
    shoot, holds = camera.shoot, [0]
    shoot()
    for _ in steps:
        shoot()
        holds.append(simulation.held)
    tracks = {name: Track(camera.track(name)) for name in filmed}
    film = Film(simulation.solved, simulation.step, simulation.objects, tracks)
    film = intervener.edited(film) if intervener else film
    held_steps = max(holds)
    closest = holds.index(1) if held_steps else closest_step(film, scene.goal)
    pair = [film.shape_at(name, closest) for name in scene.goal]
    return Observation(
        film=film,
        find_contacts=find_contacts,
        final=simulation.motions(),
        closest_gap=0.0 if held_steps else gap(*pair),
        closest_step=closest,
        closest_at={shape.name: (shape.x, shape.y) for shape in pair},
        final_gap=0.0 if holds[-1] else gap(*(film.shape_at(it, film.steps) for it in scene.goal)),
        held_steps=held_steps,
    )


def _replayed_contacts(
    scene: Scene, placement: Placement | None, stop_step: int, physics: Physics
) -> list[Contact]:
    return list(observe(scene, placement, stop_step, physics, follow=(), listen=True).contacts)


def judge_all(
    trials: Iterable[tuple[Scene, Placement | None]], jobs: int, physics: Physics = PAPER_PHYSICS
) -> list[Verdict]:
    """The trials' verdicts, in their order, from at most `jobs` processes."""
    listed = list(trials)
    judge_one = partial(_judge_trial, physics)
    workers = min(jobs, len(listed) // TRIALS_PER_WORKER)
    if workers <= 1:
        return list(map(judge_one, listed))
    return asyncio.run(spread(judge_one, listed, workers))


def _judge_trial(physics: Physics, trial: tuple[Scene, Placement | None]) -> Verdict:
    return judge(*trial, physics)
