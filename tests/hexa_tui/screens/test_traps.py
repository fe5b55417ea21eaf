"""Ways in which real Textual apps have failed."""

import sys

from engine.loop import episode as play
from hexa_tui.app import Lab
from tests.support.claude_answers import Fault, answer, call, text, thinking
from tests.support.claude_server import KEY
from tests.support.command import PROGRAM
from tests.support.lab import awaited, screen_text, sees, watching
from tests.support.runs import fresh, new_run, one_lesson, script
from tests.support.terminal import Terminal

NASTY = "[/INST] [1, 2] [bold \x1b[2J\x1b]0;title\x07 \x9b31m \\"
SHOWN = "[/INST] [1, 2] [bold"


@awaited
async def test_markup_and_escape_bytes_stay_text_on_every_screen(claude, tmp_path):
    def nasty_lesson(body):
        [(kind, [edit])] = one_lesson(body).items()
        return {kind: [edit | dict.fromkeys(["title", "principle", "description"], NASTY)]}

    actor = answer(thinking(NASTY), text(NASTY), call(NASTY, **{NASTY: NASTY}))
    claude.script = script(lambda body: actor, nasty_lesson)
    run = await fresh(tmp_path / "runs" / "[red]run", model="claude", turns=1)

    async def check(*keys):
        await pilot.press(*keys)
        await sees(pilot, SHOWN)
        assert not {"\x1b", "\x07", "\x9b"} & {*screen_text(pilot.app)}

    async with watching(run, curating=True) as pilot:
        await sees(pilot, "Held before")
        await check()
        await check("space", "ctrl+s")
        await sees(pilot, "do you accept")
        claude.fail_next(Fault(403, "permission_error", NASTY))
        await check("ctrl+s")
        await sees(pilot, "STOPPED")
        for keys in (["3", "y", "p"], ["e"], ["escape", "d"], ["escape", "space"]):
            await check(*keys)
        await check("escape", "[", "[", "i")
        await pilot.press("escape", "escape", "o")
        await sees(pilot, "[red]run")


@awaited
async def test_an_exception_in_a_worker_is_shown_and_the_run_goes_on(tmp_path, monkeypatch):
    run = await fresh(tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(play, "EpisodeEnded", lambda **_: 1 / 0)
        async with watching(run) as pilot:
            await sees(pilot, "ZeroDivisionError")
            patch.undo()
            await pilot.press("space")
            await sees(pilot, "FINISHED")


@awaited
async def test_the_scene_reads_without_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with Lab().run_test(size=(160, 48)) as pilot:
        await pilot.press("enter")
        await sees(pilot, "RUNNING")
        await sees(pilot, "gray_platform")


def test_quitting_does_not_wait_for_the_network(claude, tmp_path):
    claude.delay = 600
    run = new_run(tmp_path / "run", model="claude")
    with Terminal(PROGRAM, "watch", run.path) as terminal:
        terminal.read_until(lambda: b"STOPPED" in terminal.output)
        terminal.type(b" ")
        terminal.read_until(lambda: b"Cap, US$" in terminal.output)
        terminal.type(b"\r")
        terminal.read_until(lambda: claude.requests)
        terminal.type(b"q")
        terminal.read_until(lambda: b"Still running" in terminal.output)
        terminal.type(b"q")
        terminal.read_until(lambda: terminal.process.poll() == 0)


def test_a_process_pool_starts_inside_the_app_and_a_crash_report_holds_no_key(claude, tmp_path):
    (tmp_path / "crash.py").write_text(
        """
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from textual.screen import Screen
from hexa_tui.app import Lab, open_lab

def crash():
    key = os.environ["ANTHROPIC_API_KEY"]
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        raise RuntimeError(pool.submit(str.upper, "from the pool").result())

class Crashing(Screen):
    def on_mount(self):
        crash()

if __name__ == "__main__":
    open_lab(Lab(Crashing))
"""
    )
    with Terminal(sys.executable, "crash.py") as terminal:
        terminal.read_until(lambda: b"FROM THE POOL" in terminal.output)
        terminal.read_until(lambda: terminal.process.poll() == 1)
    assert KEY.encode() not in terminal.output
