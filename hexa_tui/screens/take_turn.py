"""Taking over one of the Actor's turns."""

from textual.app import ComposeResult

from engine.models.chat import ToolCall
from engine.runs.episode import Episode
from engine.runs.live import LiveRun
from engine.runs.tasks import puzzle_for
from engine.tools.task import TRY
from hexa_tui.screens.dialogs import Dialog
from hexa_tui.widgets.placer import Placer
from hexa_tui.widgets.stage import Stage, tries_of


class TakeTurn(Dialog[None]):
    DEFAULT_CLASSES = "-large"

    def __init__(self, live: LiveRun, episode: Episode) -> None:
        super().__init__(f"Take the next turn of {episode.id}", live.steering)
        self._live, self._episode = live, episode

    def body(self) -> ComposeResult:
        yield Placer(Stage(self._live.run))

    def on_mount(self) -> None:
        scene = puzzle_for(self._live.run.settings, self._episode.start.seed).scene
        self.call_after_refresh(self.query_one(Placer).begin, scene, tries_of(self._episode))

    def on_placer_placed(self, message: Placer.Placed) -> None:
        call = ToolCall(name=TRY, arguments=message.placement._asdict())
        self.close_after(lambda: self._live.steering.take_turn(self._episode.id, call))
