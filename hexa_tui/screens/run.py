"""The main screen: the scene, the Actor and the bank of one run."""

import asyncio
from collections import defaultdict

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static, Tab, Tabs

from engine.analysis.curves import by_round
from engine.analysis.summary import score, scored_episodes
from engine.runs import events
from engine.runs.episode import Episode, Turn
from engine.runs.folder import Run
from engine.runs.launch import carry_on
from engine.runs.schedule import schedule
from engine.runs.tasks import puzzle_for
from hexa_tui.render.text import plain
from hexa_tui.widgets.actor_pane import ActorPane
from hexa_tui.widgets.curve import Curve
from hexa_tui.widgets.player import Player
from hexa_tui.widgets.rows import spoken
from hexa_tui.widgets.seed_strip import SeedStrip, Subject
from hexa_tui.widgets.skill_pane import SkillPane
from hexa_tui.widgets.status_bar import StatusBar, place_of
from levels.placement import Placement


class RunScreen(Screen[None]):
    AUTO_FOCUS = "#actor Picker"
    BINDINGS = [Binding("f", "toggle_pace", "Flat out")]

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.subject: Subject | None = None
        self.flat_out = False
        self.player, self.actor = Player(id="scene"), ActorPane()
        self.skills, self.strip = SkillPane(run.settings), SeedStrip(run.state)
        self._rounds = schedule(run.settings)[-1].number
        self._stale = True
        self._failure = ""
        self._on_stage: tuple[str, int] | None = None
        self._streams = defaultdict[tuple[str | None, str], str](str)

    def compose(self) -> ComposeResult:
        yield StatusBar()
        yield Static(id="notice", markup=False)
        with Horizontal(id="panes"):
            yield self.player
            with Vertical(id="side"):
                yield Tabs(Tab("Actor", id="tab-actor"), Tab("Skills", id="tab-skills"))
                yield Horizontal(self.actor, self.skills)
        with Horizontal(id="progress"):
            yield self.strip
            yield Curve("Solve rate by round", id="solve-rate")
            yield Curve("Turns by round", id="turns")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.player.add_class("pane").border_title = "Scene"
        self.run.listeners.append(self._heard)
        self.set_interval(0.1, self._redraw)
        self._drive()

    def on_resize(self) -> None:
        # The box is square, and a cell is twice as tall as wide.
        tall = self.query_one("#panes").size.height
        self.player.styles.width = max(min(2 * tall - 2, self.size.width // 2), 20)

    def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        for pane in (self.actor, self.skills):
            pane.set_class(message.tab.id != f"tab-{pane.id}", "-behind")

    def action_toggle_pace(self) -> None:
        self.flat_out = not self.flat_out

    @work(exit_on_error=False)
    async def _drive(self) -> None:
        try:
            await carry_on(self.run, stream=self._streamed, pace=self._pace)
        except Exception as error:
            self._failure = str(error) or type(error).__name__
        self._stale = True

    async def _pace(self) -> None:
        if not self.flat_out:
            self._redraw()
            await self.player.finished()
            await asyncio.sleep(0.3)

    def _heard(self, event: events.Event) -> None:
        self._stale = True
        self._streams.clear()
        if isinstance(event, events.EpisodeStarted | events.EpisodeEvent):
            self.subject = self.run.state.episodes[event.episode]
        elif isinstance(event, events.EvolutionStarted):
            self.subject = self.run.state.evolutions[event.round]

    def _streamed(self, episode: str | None, kind: str, text: str) -> None:
        self._streams[episode, kind] += text
        self._stale = True

    def _redraw(self) -> None:
        if not self._stale:
            return
        self._stale = False
        state, subject = self.run.state, self.subject
        so_far = score(scored_episodes(state))
        trouble = self._failure or state.paused
        badge = "PAUSED" if trouble else "FINISHED" if state.finished else "RUNNING"
        self.query_one(StatusBar).show(state, so_far, place_of(subject, self._rounds), badge)
        notice = self.query_one("#notice", Static)
        notice.update(Content(plain(trouble)))
        notice.display = bool(trouble)
        rounds = by_round(so_far.results)
        to_come = [None] * (self._rounds - len(rounds))
        self.query_one("#solve-rate", Curve).show(
            [*(each.solve_rate for each in rounds), *to_come], 1, f"{so_far.solve_rate or 0:.0%}"
        )
        self.query_one("#turns", Curve).show(
            [*(each.mean_turns for each in rounds), *to_come],
            state.settings.turns,
            f"{so_far.mean_turns or 0:.1f}",
        )
        self.strip.show(subject)
        episode = subject if isinstance(subject, Episode) else None
        self.skills.show(self.run.bank(), episode.start.retrieved if episode else ())
        if subject:
            self.actor.show(subject, to_the_end=True)
        id = episode.id if episode else None
        if words := spoken(self._streams[id, "thinking"], self._streams[id, "text"]):
            self.actor.stream(words)
        if episode:
            self._stage(episode)

    def _stage(self, episode: Episode) -> None:
        tries: list[Turn] = [t for t in episode.turns if t.result and t.result.trial]
        if self._on_stage == (episode.id, len(tries)):
            return
        self._on_stage = episode.id, len(tries)
        placements = [
            Placement(**t.result.trial.action) for t in tries if t.result and t.result.trial
        ]
        scene = puzzle_for(self.run.settings, episode.start.seed).scene
        self.player.show(scene, placements[-1] if placements else None, placements[:-1], brief=True)
