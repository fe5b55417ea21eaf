"""A run's panes, kept up to date with its state and with what the person has chosen to look at."""

import asyncio
from contextlib import suppress

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Tab, Tabs

from engine.core.episode import Episode
from engine.launch.live import LiveRun
from engine.store.run import Run
from hexa_tui.expected import EXPECTED
from hexa_tui.puzzles.puzzle_pane import PuzzlePane
from hexa_tui.screens.bank_editor import BankEditor
from hexa_tui.widgets.actor_pane import ActorPane, spoken
from hexa_tui.widgets.progress import ProgressRow, SeedStrip, Subject
from hexa_tui.widgets.status_bar import Notice, StatusBar
from hexa_tui.widgets.task_pane import TaskPane

_BEAT = 0.25
"""Seconds between steps at watching pace, after any rollout has played. Text gets longer."""


class RunView(Vertical):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.live = LiveRun(run, self._pace)
        self.puzzle = PuzzlePane(self.live, id="scene") if run.is_puzzle else None
        self.scene, self.actor = self.puzzle or TaskPane(id="scene"), ActorPane()
        self.skills, self.progress = BankEditor(self.live), ProgressRow(run.state)
        self.flat_out = False
        self.is_left = False
        """Nobody is watching, so nothing is drawn and the run does not wait."""
        self.chosen: Subject | None = None
        """What the person is looking at. None follows the run."""
        self._drawn: object = None
        self._finished = self.live.status == "finished"
        self._staged: tuple[str, int] | None = None
        self._glimpsed: tuple[str, int] | None = None

    def compose(self) -> ComposeResult:
        yield StatusBar()
        yield Notice()
        with Horizontal(id="panes"):
            yield self.scene
            with Vertical(id="side"):
                tabs = Tabs(Tab("2 Actor", id="tab-actor"), Tab("3 Skills", id="tab-skills"))
                tabs.can_focus = False
                yield tabs
                yield Horizontal(self.actor, self.skills)
        yield self.progress

    def on_mount(self) -> None:
        self.skills.add_class("-behind")
        self.call_after_refresh(self.redraw)
        self.set_interval(0.1, self.redraw)
        self.set_interval(0.25, self.live.poll)

    def on_resize(self) -> None:
        # The box is square, and a cell is twice as tall as wide.
        tall = self.size.height - (2 if self.screen.has_class("-short") else 8)
        if self.puzzle:
            self.puzzle.styles.width = max(min(2 * tall - 2, self.size.width // 2), 20)

    @property
    def subject(self) -> Subject | None:
        return self.chosen or self.live.latest

    def choose(self, subject: Subject | None) -> None:
        self.chosen, self._staged, self._drawn = subject, None, None
        if subject:
            self.actor.show(subject, to_the_end=True)
        self.redraw()

    def bring_up(self, pane: ActorPane | BankEditor) -> None:
        self.query_one(Tabs).active = f"tab-{pane.id}"
        for each in (self.actor, self.skills):
            each.set_class(each is not pane, "-behind")
        pane.list.focus()

    def redraw(self) -> None:
        live, subject, steering = self.live, self.subject, self.live.steering
        showing = live.changes, live.status, steering.curating, self.flat_out, self.chosen is None
        if showing == self._drawn or self.is_left:
            return
        self._drawn = showing
        if self._finished != (live.status == "finished"):
            self._finished = not self._finished
            self.screen.refresh_bindings()
        episode = subject if isinstance(subject, Episode) else None
        self.progress.show(subject)
        self.query_one(StatusBar).show(live, self.progress, subject, self.flat_out)
        self.query_one(Notice).show(live, browsing=self.chosen is not None)
        try:
            self.skills.show_for(self.chosen, episode.start.retrieved if episode else ())
            if subject:
                self.actor.show(subject, to_the_end=self.chosen is None)
            if episode:
                self._stage(episode)
        except EXPECTED as error:
            live.failure, self._drawn = str(error), showing if live.failure else None
        id = episode.id if episode else None
        if words := spoken(live.drafts[id, "thinking"], live.drafts[id, "text"]):
            self.actor.stream(words)

    def _stage(self, episode: Episode) -> None:
        turn = self.actor.row.turn if self.actor.row else None
        number = min(turn.number if turn else 0, len(episode.results))
        if isinstance(self.scene, TaskPane):
            self.scene.show_turn(episode, number)
            return
        following = self.chosen is None and self.live.status != "finished"
        if self._staged == (episode.id, number):
            return
        # Flat out, tries come faster than they can be played. One that stays is played after all.
        fleeting = following and self.flat_out and self._glimpsed != (episode.id, number)
        if fleeting:
            self._glimpsed, self._drawn = (episode.id, number), None
        else:
            self._staged = episode.id, number
        self.scene.show_turn(episode, number, brief=following, still=fleeting)

    async def _pace(self) -> None:
        if self.flat_out or self.is_left:
            return
        self.redraw()
        player = self.puzzle.player if self.puzzle else None
        while player and player.is_busy and not (self.chosen or self.flat_out or self.is_left):
            with suppress(TimeoutError):
                await asyncio.wait_for(player.finished(), 0.1)
        await asyncio.sleep(_BEAT if player and self.chosen is None else 4 * _BEAT)

    def on_actor_pane_chosen(self) -> None:
        self.chosen, self._staged, self._drawn = self.subject, None, None
        self.redraw()

    def on_puzzle_pane_held(self) -> None:
        self.chosen = self.subject

    def on_seed_strip_chosen(self, message: SeedStrip.Chosen) -> None:
        self.choose(message.subject)

    def on_bank_editor_source_chosen(self, message: BankEditor.SourceChosen) -> None:
        if episode := self.live.run.state.episodes.get(message.episode):
            self.choose(episode)
            self.bring_up(self.actor)
        else:
            self.notify(f"{message.episode} was played in an earlier run of this bank.")

    def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        pane = self.skills if self.query_one(Tabs).active == "tab-skills" else self.actor
        if pane.has_class("-behind"):
            self.bring_up(pane)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        # So that the pane in use is the one in front, should the terminal become narrow.
        for pane in (self.actor, self.skills):
            if event.widget is pane.list and pane.list.has_focus and pane.has_class("-behind"):
                self.bring_up(pane)
