from pathlib import Path

from hexa_tui.app import Lab
from hexa_tui.screens.run import RunScreen
from tests.support.lab import awaited, sees, until, watching
from tests.support.runs import finished


@awaited
async def test_a_run_opens_its_report(tmp_path):
    async with watching(await finished(tmp_path / "[bold]run"), start=False) as pilot:
        await pilot.press("R")
        await sees(pilot, "Solved within k turns")
        await sees(pilot, "[bold]run")
        await pilot.press("escape")
        await until(pilot, lambda: isinstance(pilot.app.screen, RunScreen))


@awaited
async def test_marked_runs_are_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for rng in range(3):
        await finished(Path(f"runs/run{rng}"), rng=rng)
    async with Lab().run_test(size=(100, 60)) as pilot:
        await pilot.press("o")
        await sees(pilot, "Experiment  down_to_earth")
        await pilot.press("space", "down", "space", "space", "down", "space")
        await sees(pilot, "✓ run0")
        await pilot.press("R")
        await sees(pilot, "Report on 2 runs")
        await sees(pilot, "They differ in rng (2 against 0).")
