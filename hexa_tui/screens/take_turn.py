"""A person takes the Actor's next turn, with any tool."""

from textual.app import ComposeResult

from engine.core.episode import Episode
from engine.launch.live import LiveRun
from hexa_tui.puzzles.placer import Placer
from hexa_tui.puzzles.stage import Stage
from hexa_tui.widgets.command_line import Called
from hexa_tui.widgets.dialogs import Dialog
from hexa_tui.widgets.task_board import TaskBoard


class TakeTurn(Dialog[None]):
    DEFAULT_CLASSES = "-large"
    AUTO_FOCUS = "Placer, CommandLine Input"

    def __init__(self, live: LiveRun, episode: Episode) -> None:
        super().__init__(f"Take the next turn of {episode.id}", live.steering)
        self._live, self._episode = live, episode

    def body(self) -> ComposeResult:
        if self._live.run.is_puzzle:
            yield (placer := Placer(Stage(self._live.run)))
            self.call_after_refresh(placer.begin, self._episode)
        elif self._live.tasks:
            yield (board := TaskBoard(self._live.tasks))
            self.call_after_refresh(board.show, self._episode)

    def on_called(self, message: Called) -> None:
        self.close_after(lambda: self._live.steering.take_turn(self._episode.id, message.call))
