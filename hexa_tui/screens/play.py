"""A person plays, alone or against the agent, with the same seeds, tools and turns."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from engine.core.chat import ToolCall
from engine.launch.match import Match
from engine.tasks.catalog import tasks_of
from hexa_tui.puzzles.board import PuzzleBoard
from hexa_tui.render.commands import command_of
from hexa_tui.render.matches import (
    match_title,
    seed_marks,
    tally_text,
    verdict_text,
    why_nothing_was_learned,
)
from hexa_tui.widgets.command_line import Called
from hexa_tui.widgets.dialogs import Reader
from hexa_tui.widgets.key_bar import KeyBar
from hexa_tui.widgets.task_board import TaskBoard
from skills.entries import Skill


class PlayScreen(Screen[None]):
    AUTO_FOCUS = "Placer, CommandLine Input"
    BINDINGS = [
        Binding("r", "replay", "Replay both"),
        Binding("n", "next", "Next seed"),
        Binding("e", "teach", "Teach", tooltip="Hand your wins to the Evolver"),
        Binding("escape", "dismiss", "Leave", tooltip="Leave the match; it is kept"),
    ]

    def __init__(self, match: Match, skills: Sequence[Skill] = ()) -> None:
        """This runs the task's code. The person is shown `skills` beside the rules."""
        super().__init__()
        self.match, you = match, match.you
        self.seed = next((s for s in match.seeds if not match.is_over(s)), match.seeds[0])
        self.board = PuzzleBoard(you, skills) if you.is_puzzle else TaskBoard(tasks_of(you), skills)
        self._head, self._news = Static(id="head", markup=False), Static(id="news", markup=False)
        self.command = command_of(match.agent or you, match=True)
        self._trouble = ""
        self._yours, self._agents = asyncio.Lock(), asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self._head, self._news, self.board, KeyBar())

    def on_mount(self) -> None:
        self.call_after_refresh(self._deal)

    async def on_unmount(self) -> None:
        await self.match.close()

    @property
    def is_done(self) -> bool:
        yours, _ = self.match.episodes(self.seed)
        return bool(yours and yours.end)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "replay":
            return self.is_done and (self.match.you.is_puzzle or bool(self._trouble))
        if action == "teach":
            return self.is_done and self.match.can_teach
        return self.is_done or action != "next"

    def on_called(self, message: Called) -> None:
        # A line that was typed ahead waits its turn. A second click on the same ball is a slip.
        if not (self.match.you.is_puzzle and self._yours.locked()):
            self._turn(message.call)

    def action_replay(self) -> None:
        if self._trouble:
            self._deal()
        self._redraw()

    def action_next(self) -> None:
        if not self.match.is_over(self.seed):
            self.notify("The agent has not finished this seed yet.")
            return
        seeds = self.match.seeds
        self.seed = seeds[(seeds.index(self.seed) + 1) % len(seeds)]
        self._deal()

    def action_teach(self) -> None:
        async def teach() -> None:
            bank = await self.match.teach()
            changes = "\n".join(bank.changes) or why_nothing_was_learned(self.match)
            use = f"Bring it to a run or a match with --bank {self.match.you.path}"
            self.notify(f"{changes}\n\n{use}", title=f"Your bank, v{bank.version}", timeout=20)

        self._work(teach, self._yours)

    def _deal(self) -> None:
        async def agent_plays(seed: int = self.seed) -> None:
            await self.match.agents_episode(seed)
            if self.is_done:
                self._redraw()

        self._trouble = ""
        self._redraw()
        self._turn(None)
        if self.match.agent and not self.match.is_over(self.seed):
            self._work(agent_plays, self._agents)

    def _turn(self, call: ToolCall | None) -> None:
        async def play(seed: int = self.seed) -> None:
            await self.match.your_turn(seed, call)
            self._redraw()

        if not self.is_done:
            self._work(play, self._yours)

    def _redraw(self) -> None:
        match = self.match
        yours, theirs = match.episodes(self.seed)
        # Until the person is done, nothing of the agent's episode is put on the screen.
        self.board.show(yours, theirs if self.is_done else None)
        title = (f" {match_title(match)}", "bold")
        self._head.update(Content.assemble(title, f"   {seed_marks(match)}   {tally_text(match)}"))
        self._news.update(Content(self._trouble or verdict_text(match, self.seed)))
        self.refresh_bindings()

    def _work(self, job: Callable[[], Awaitable[None]], lock: asyncio.Lock) -> None:
        """One at a time on each side. A failure is shown, and the match can go on."""

        async def guarded() -> None:
            try:
                async with lock:
                    await job()
            except Exception as error:
                if lock is self._agents:
                    self._trouble = "The agent could not play. Once you are done, r tries again."
                self._redraw()
                if "\n" in str(error):
                    self.app.push_screen(Reader("Mend the task, then go on", str(error)))
                else:
                    self.notify(str(error), severity="error", timeout=15)

        self.run_worker(guarded())
