"""Computing a map, coarse to fine, on other cores."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from engine.maps.wins import STRIDES, Cell, WinMap
from engine.physics.settings import Physics
from engine.workers import cores, on_a_core
from levels.placement import Placement, why_illegal
from levels.scene import Scene

RADII = (0.6, 0.9, 0.3, 1.2, 1.5)
"""Those among which a default is chosen. The earlier wins a tie."""
_GLANCE = 16
_CHUNK = 16
"""Small, since a chunk that has begun cannot be stopped, and other work waits behind it."""


async def survey(
    scene: Scene,
    physics: Physics,
    radius: float,
    resolution: int,
    jobs: int | None = None,
    show: Callable[[WinMap], None] = lambda so_far: None,
) -> WinMap:
    """`show` is given the map each time that it grows. Cancelling stops the work."""
    cells = bytearray(resolution**2)
    blank = WinMap(radius, resolution, bytes(cells))
    order = sorted(range(len(cells)), key=lambda index: -_stride(*divmod(index, resolution)))
    chunks = (order[first : first + _CHUNK] for first in range(0, len(order), _CHUNK))

    async def work() -> None:
        for chunk in chunks:
            placements = [blank.placement(index) for index in chunk]
            outcomes = await on_a_core(_outcomes, scene, physics, placements)
            for index, outcome in zip(chunk, outcomes, strict=True):
                cells[index] = outcome
            show(replace(blank, cells=bytes(cells)))

    # With every core in use, a spare chunk saves each from waiting for its next.
    at_once = jobs if jobs and jobs < cores() else cores() + 1
    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return replace(blank, cells=bytes(cells))


async def promising_radius(scene: Scene, physics: Physics, jobs: int | None = None) -> float:
    """The one that wins most often on a coarse grid."""
    glances = [await survey(scene, physics, radius, _GLANCE, jobs) for radius in RADII]
    return max(glances, key=lambda glance: glance.won).radius


def _stride(row: int, column: int) -> int:
    return next(stride for stride in STRIDES if row % stride == column % stride == 0)


def _outcomes(scene: Scene, physics: Physics, placements: Sequence[Placement]) -> list[Cell]:
    from engine.physics.rollout import judge

    def outcome(placement: Placement) -> Cell:
        if why_illegal(scene, placement):
            return Cell.ILLEGAL
        return Cell.WON if judge(scene, placement, physics).solved else Cell.LOST

    return list(map(outcome, placements))
