"""Playing a puzzle by hand: place the ball; then both replays, side by side."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from engine.core.episode import Episode
from engine.store.run import Run
from engine.tasks.puzzles.puzzle_set import puzzles_of
from hexa_tui.puzzles.placer import Placer
from hexa_tui.puzzles.stage import Stage
from hexa_tui.widgets.actor_pane import ActorPane


class PuzzleBoard(Horizontal):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.placer = Placer(Stage(run, "You"))
        self.stages = self.placer.stage, Stage(run, "Agent")
        self.panes = ActorPane("You"), ActorPane("Agent")
        self._episodes: tuple[Episode | None, Episode | None] = None, None

    def compose(self) -> ComposeResult:
        yield Vertical(self.placer, self.panes[0], id="yours")
        yield Vertical(self.stages[1], self.panes[1], id="theirs")

    def show(self, yours: Episode | None, theirs: Episode | None = None) -> None:
        is_new, self._episodes = yours is not self._episodes[0], (yours, theirs)
        for pane, episode in zip(self.panes, self._episodes, strict=True):
            pane.show(episode, to_the_end=True)
        if yours is None:
            return
        self.set_class(bool(yours.end), "-revealed")
        self.placer.can_focus = not yours.end
        self.placer.begin(yours, draw=is_new)
        if is_new:
            self.stages[1].player.show(puzzles_of(self.stages[1].run).scene(yours.start.seed))
            self.placer.focus()
        elif yours.results and yours.results[-1].trial:
            self.stages[0].show_turn(yours, len(yours.turns))
        if yours.end:
            self.panes[0].list.focus()
            for stage, episode in zip(self.stages, self._episodes, strict=True):
                if episode:
                    tried = [t.number for t in episode.turns if t.result and t.result.trial]
                    stage.show_turn(episode, max(tried, default=0))

    def on_actor_pane_chosen(self, message: ActorPane.Chosen) -> None:
        side = self.panes.index(message.pane)
        if (episode := self._episodes[side]) and message.row.turn:
            self.stages[side].show_turn(episode, message.row.turn.number)
