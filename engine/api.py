"""hexa-lab from Python: scenes, rollouts, branches, pictures and experiments."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from engine.analysis.summary import Summary, summarise
from engine.bridges.own_actor import OwnActor, View, crew_with
from engine.drawing.rollouts import save
from engine.errors import InputError, LastingFault
from engine.models.catalog import BUILTIN
from engine.models.chat import ToolCall
from engine.physics.branches import Comparison, Rollout, compare
from engine.physics.interventions import Add, Move, Push, Remove
from engine.physics.shift import shifted
from engine.runs.folder import Run
from engine.runs.identity import agent_digest, agent_name
from engine.runs.jobs import local_crew
from engine.runs.launch import carry_on, connected, create_run, fresh_folder, prepared
from engine.runs.prospects import check_prospects
from engine.runs.settings import EXTERNAL, Settings
from levels.catalog import find_level
from levels.errors import LevelError
from levels.placement import Placement, why_illegal
from levels.scene import Scene
from levels.shapes import Ball, Bar

__all__ = [
    "Add", "Ball", "Bar", "Comparison", "InputError", "LastingFault", "LevelError", "Move",
    "Placement", "Push", "Remove", "Rollout", "Scene", "Summary", "ToolCall", "View",
    "compare", "load_scene", "resume_experiment", "resume_experiment_async", "run_experiment",
    "run_experiment_async", "save_gif", "save_png", "simulate", "why_illegal",
]  # fmt: skip


def load_scene(level: str | Path, seed: int = 0, variant: int = 0) -> Scene:
    """`level` is a name, a scene file or an Interphyre bundle."""
    return find_level(str(level)).scene(seed, variant)


def simulate(scene: Scene, at: tuple[float, float, float] | None, shift: str = "") -> Rollout:
    """Roll out the scene with a red ball at (x, y, radius), or with none."""
    placement = None if at is None else Placement(*map(float, at))
    if placement and (problem := why_illegal(scene, placement)):
        raise LevelError(problem)
    return Rollout(scene, placement, shifted(shift))


def save_gif(rollout: Rollout, path: str | Path) -> None:
    """It never overwrites a file."""
    save(rollout, Path(path), "gif")


def save_png(rollout: Rollout, path: str | Path) -> None:
    """It never overwrites a file."""
    save(rollout, Path(path), "png")


def run_experiment(
    level: str | Path, actor: OwnActor | None = None, out: str | Path | None = None, **options: Any
) -> Summary:
    """Make a run and play it. The options are those of `hexa-lab run`, with _ for -."""
    return _blocking(run_experiment_async, level, actor, out, **options)


def resume_experiment(run: str | Path, actor: OwnActor | None = None, **changes: Any) -> Summary:
    """Go on from the last recorded turn. A run that had an Actor of your own needs it again."""
    return _blocking(resume_experiment_async, run, actor, **changes)


async def run_experiment_async(
    level: str | Path, actor: OwnActor | None = None, out: str | Path | None = None, **options: Any
) -> Summary:
    given, folder = {**options, "level": str(level)}, Path(out) if out else None
    if actor is None:
        return await _finish(await create_run(Settings.of(given), folder), None, {})
    if "model" in options or not callable(actor):
        raise InputError("Give either a model, or an Actor that can be called with a View.")
    given["agent"] = given.get("agent") or agent_name(actor)[:80]
    settings = Settings.of(given | {"model": EXTERNAL, "evolver": given.get("evolver") or BUILTIN})
    if settings.rules.play in ("two_trials", "one_answer"):
        raise InputError(f"{settings.method} needs a language model: choose another method.")
    settings, bank = prepared(settings, outside=True)
    check_prospects(settings, bank)
    async with connected(settings):  # An Evolver that cannot be reached leaves no folder.
        folder = folder or fresh_folder(f"{settings.level}-{settings.method}-{EXTERNAL}")
        run = Run.create(folder, settings, bank, agent_digest(actor))
    return await _finish(run, actor, {})


async def resume_experiment_async(
    run: str | Path, actor: OwnActor | None = None, **changes: Any
) -> Summary:
    opened = Run(Path(run))
    if fixed := sorted({*changes} - {*_MAY_CHANGE}):
        raise InputError(f"A run keeps its {fixed[0]}: only {', '.join(_MAY_CHANGE)} can change.")
    if actor is None and opened.settings.model == EXTERNAL:
        raise InputError(f"{run} is played by an Actor of your own: give it again.")
    if actor is not None and opened.settings.model != EXTERNAL:
        raise InputError(f"{run} is played by {opened.settings.model}: leave out the Actor.")
    return await _finish(opened, actor, changes)


_MAY_CHANGE = ("max_cost", "max_tokens", "jobs", "window", "reply_tokens")


async def _finish(run: Run, actor: OwnActor | None, changes: dict[str, Any]) -> Summary:
    if actor is None:
        await carry_on(run, changes)
    else:
        async with connected(run.settings.changed(changes), run.state.spent) as caller:
            crew = crew_with(actor, local_crew(caller))
            await carry_on(run, changes, crew=crew, agent=agent_digest(actor))
    if run.state.paused:
        raise LastingFault(f"{run.path} is paused, and can be resumed. {run.state.paused}")
    return summarise(run)


def _blocking(
    twin: Callable[..., Coroutine[Any, Any, Summary]], *arguments: Any, **options: Any
) -> Summary:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise InputError(f"An event loop is running, as in a notebook: `await {twin.__name__}`.")
    return asyncio.run(twin(*arguments, **options))
