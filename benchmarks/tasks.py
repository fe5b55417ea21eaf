"""The lab's own CPU for a turn of a trivial task, and what --jobs 8 gains on tools that wait."""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.api import Task, ToolCall, View, run_experiment, tool

TURNS = 25
WAIT = 0.02


class Trivial(Task):
    """Step."""

    @tool
    def step(self, number: int) -> str:
        return "Again."


class Waiting(Task):
    """Step."""

    @tool
    def step(self, number: int) -> str:
        time.sleep(WAIT)
        return "Again."


class Awaiting(Task):
    """Step."""

    @tool
    async def step(self, number: int) -> str:
        await asyncio.sleep(WAIT)
        return "Again."


def stepper(view: View) -> ToolCall:
    return ToolCall(name="step", arguments={"number": view.turns_left})


def seconds(task: type[Task], episodes: int, jobs: int = 1) -> tuple[float, float]:
    """Of CPU and on the clock, for a whole run with its log and its summary."""
    with TemporaryDirectory() as folder:
        options: dict[str, Any] = {
            "method": "react",
            "seeds": f"1-{episodes}",
            "turns": TURNS,
            "jobs": jobs,
        }
        cpu, clock = time.process_time(), time.perf_counter()
        summary = run_experiment(task, stepper, Path(folder, "run"), **options)
        assert summary.mean_turns == TURNS and not summary.bad_turns
        return time.process_time() - cpu, time.perf_counter() - clock


def main() -> None:
    seconds(Trivial, 1)  # Imports are no part of a turn.
    cpu, _ = seconds(Trivial, 200)
    print(f"CPU for a turn: {cpu / (200 * TURNS) * 1000:.2f} ms (target: under 1)")
    for task in (Waiting, Awaiting):
        (_, one), (_, eight) = (seconds(task, 8, jobs) for jobs in (1, 8))
        print(f"{task.__name__} {WAIT:g} s, --jobs 8: {one / eight:.1f} times as fast (target: 6)")


if __name__ == "__main__":
    main()
