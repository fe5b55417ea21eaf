"""Playing a puzzle by hand: place the ball; then both replays, side by side."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from engine.core.episode import Episode
from engine.store.run import Run
from engine.tasks.puzzles.puzzle_set import puzzles_of
from hexa_tui.puzzles.placer import Placer
from hexa_tui.puzzles.stage import Stage
from hexa_tui.render.text import one_line
from hexa_tui.widgets.actor_pane import ActorPane
from hexa_tui.widgets.command_line import rules_and_tools
from hexa_tui.widgets.task_pane import TaskPane
from skills.entries import Skill


class PuzzleBoard(Horizontal):
    def __init__(self, run: Run, skills: Sequence[Skill] = ()) -> None:
        super().__init__()
        self._skills = skills
        self.placer = Placer(Stage(run, "You"))
        self.stages = self.placer.stage, Stage(run, "Agent")
        self.panes = ActorPane("Your turns", "you"), ActorPane("Its turns", "agent")
        self._rules = TaskPane("Goal and rules", id="goal")
        self._episodes: tuple[Episode | None, Episode | None] = None, None

    def compose(self) -> ComposeResult:
        yield Vertical(self.placer, Vertical(self._rules, self.panes[0], id="beside"), id="yours")
        yield Vertical(self.stages[1], self.panes[1], id="theirs")

    def show(self, yours: Episode | None, theirs: Episode | None = None) -> None:
        is_new, self._episodes = yours is not self._episodes[0], (yours, theirs)
        for pane, episode in zip(self.panes, self._episodes, strict=True):
            pane.show(episode, to_the_end=True)
        self.panes[0].display = bool(yours and yours.turns)
        self._rules.display = not (yours and yours.end)
        if yours is None:
            return
        self.set_class(bool(yours.end), "-revealed")
        self.placer.can_focus = not yours.end
        self.placer.begin(yours, draw=is_new)
        if is_new:
            puzzles = puzzles_of(self.stages[1].run)
            scene = puzzles.scene(yours.start.seed)
            self.stages[1].player.show(scene)
            goal = one_line("Place the red ball so that {} touches {}.".format(*scene.goal))
            self._rules.show_text(
                Content.assemble((goal, "bold"), "\n\n", rules_and_tools(puzzles, self._skills))
            )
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
