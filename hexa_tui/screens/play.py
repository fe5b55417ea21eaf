"""A person against the agent: the same puzzle, tools and turns; then both replays, side by side."""

from collections.abc import Coroutine
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

from engine.core.chat import ToolCall
from engine.launch.match import Match
from engine.tasks.catalog import tasks_of
from engine.tasks.puzzles.puzzle import TRY
from engine.tasks.puzzles.puzzle_set import puzzles_of
from hexa_tui.puzzles.placer import Placer
from hexa_tui.puzzles.stage import Stage, tries_of
from hexa_tui.render.matches import match_title, seed_marks, tally_text, verdict_text
from hexa_tui.screens.tool_choice import choose_call
from hexa_tui.widgets.actor_pane import ActorPane

_AFTERWARDS = ("replay", "next", "teach")


class PlayScreen(Screen[None]):
    AUTO_FOCUS = "Placer"
    BINDINGS = [
        Binding("o", "tool", "Tools", tooltip="Call any of the agent's tools"),
        Binding("r", "replay", "Replay both"),
        Binding("n", "next", "Next puzzle"),
        Binding("e", "teach", "Teach", tooltip="Hand your wins to the Evolver"),
        Binding("escape", "dismiss", "Leave the match; it is kept", show=False),
    ]

    def __init__(self, match: Match) -> None:
        super().__init__()
        self.match = match
        self.seed = next((s for s in match.seeds if not match.winner(s)), match.seeds[0])
        self.placer = Placer(Stage(match.you, "You"))
        self.stages = self.placer.stage, Stage(match.agent or match.you, "Agent")
        self.panes = ActorPane("You"), ActorPane("Agent")
        self._head, self._news = Static(id="head", markup=False), Static(id="news", markup=False)
        self._trouble = ""

    def compose(self) -> ComposeResult:
        yield self._head
        yield self._news
        with Horizontal(id="table"):
            yield Vertical(self.placer, self.panes[0], id="yours")
            yield Vertical(self.stages[1], self.panes[1], id="theirs")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.call_after_refresh(self._deal)

    @property
    def is_done(self) -> bool:
        yours, _ = self.match.episodes(self.seed)
        return bool(yours and yours.end)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.is_done if action in _AFTERWARDS else action != "tool" or not self.is_done

    def on_placer_placed(self, message: Placer.Placed) -> None:
        self._work(self._turn(ToolCall(name=TRY, arguments=message.placement._asdict())), "turn")

    def action_tool(self) -> None:
        async def choose() -> None:
            tools = tasks_of(self.match.you).specs
            if call := await choose_call(self.app, tools, self.placer.placement):
                await self._turn(call)

        self._work(choose(), "turn")

    def action_replay(self) -> None:
        if self._trouble:
            self._deal()
        for stage, episode in zip(self.stages, self.match.episodes(self.seed), strict=True):
            if episode:
                tried = [t.number for t in episode.turns if t.result and t.result.trial]
                stage.show_turn(episode, max(tried, default=0))

    def action_next(self) -> None:
        if not self.match.winner(self.seed):
            self.notify("The agent has not finished this puzzle yet.")
            return
        seeds = self.match.seeds
        self.seed = seeds[(seeds.index(self.seed) + 1) % len(seeds)]
        self._deal()

    def action_teach(self) -> None:
        async def teach() -> None:
            bank = await self.match.teach()
            changes = "\n".join(bank.changes) or "The Evolver changed nothing."
            use = f"Bring it to a run or a match with --bank {self.match.you.path}"
            self.notify(f"{changes}\n\n{use}", title=f"Your bank, v{bank.version}", timeout=20)

        self._work(teach(), "turn")

    def on_actor_pane_chosen(self, message: ActorPane.Chosen) -> None:
        side = self.panes.index(message.pane)
        if (episode := self.match.episodes(self.seed)[side]) and message.row.turn:
            self.stages[side].show_turn(episode, message.row.turn.number)

    def _deal(self) -> None:
        async def agent_plays() -> None:
            await self.match.agents_episode(self.seed)
            self._redraw(replay=True)

        yours, self._trouble = self.match.episodes(self.seed)[0], ""
        scene = puzzles_of(self.match.you).scene(self.seed)
        self.placer.begin(scene, tries_of(yours) if yours else ())
        self.stages[1].show(scene)
        self._redraw(replay=True)
        if not self.is_done:
            self.placer.focus()
        if not self.match.winner(self.seed):
            self._work(agent_plays(), "agent")

    async def _turn(self, call: ToolCall) -> None:
        if self.is_done:
            return
        await self.match.your_turn(self.seed, call)
        yours, _ = self.match.episodes(self.seed)
        assert yours
        self.placer.begin(puzzles_of(self.match.you).scene(self.seed), tries_of(yours), False)
        if yours.results[-1].trial:
            self.stages[0].show_turn(yours, len(yours.turns))
        self._redraw(replay=True)

    def _redraw(self, replay: bool = False) -> None:
        match, episodes = self.match, self.match.episodes(self.seed)
        self.set_class(self.is_done, "-revealed")
        self.placer.can_focus = not self.is_done
        # Until the person is done, nothing of the agent's episode is put on the screen.
        for pane, episode in zip(
            self.panes, (episodes[0], self.is_done and episodes[1]), strict=True
        ):
            pane.show(episode or None, to_the_end=True)
        title = (f" {match_title(match)}", "bold")
        self._head.update(Content.assemble(title, f"   {seed_marks(match)}   {tally_text(match)}"))
        self._news.update(Content(self._trouble or verdict_text(match, self.seed)))
        self.refresh_bindings()
        if self.is_done and replay:
            self.panes[0].list.focus()
            self.action_replay()

    def _work(self, job: Coroutine[Any, Any, None], group: str) -> None:
        """One at a time in each group. A failure is shown, and the match can go on."""

        async def guarded() -> None:
            try:
                await job
            except Exception as error:
                self.notify(str(error), severity="error", timeout=15)
                if group == "agent":
                    self._trouble = "The agent could not play. Once you are done, r tries again."
                self._redraw()

        if any(worker.group == group and not worker.is_finished for worker in self.workers):
            job.close()
        else:
            self.run_worker(guarded(), group=group)
