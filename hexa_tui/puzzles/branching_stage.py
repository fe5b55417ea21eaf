"""A stage whose replay can be branched and saved. A match has none: it would be a free rollout."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from engine.launch.live import LiveRun
from hexa_tui.puzzles.dialogs import Intervene, SaveRollout
from hexa_tui.puzzles.mapped_stage import MappedStage

if TYPE_CHECKING:
    from engine.physics.branches import Rollout
    from hexa_tui.puzzles.replay import Replay


class BranchingStage(MappedStage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "branch", "What if: push, move, add or remove an object now", show=False),
        Binding("B", "restore", "Back to the unbroken rollout", show=False),
        Binding("S", "save", "Save the rollout as a GIF or PNG", show=False),
    ]

    class Held(Message):
        """The person is working on this replay, so a live run must not replace it."""

    def __init__(self, live: LiveRun, *, id: str | None = None) -> None:
        super().__init__(live.run, id=id)
        self._steering = live.steering

    def action_branch(self) -> None:
        if not (replay := self._shown()):
            return
        self.action_step(0)
        self.post_message(self.Held())
        step = min(self.bar.transport.step, replay.film.steps)

        def go_on(branch: "Rollout | None") -> None:
            if branch:
                self._swap(replay, lambda: branch, step)

        self.app.push_screen(Intervene(replay.rollout, step, self._steering), go_on)

    def action_restore(self) -> None:
        if (replay := self._shown()) and replay.unbroken:
            self._swap(replay, replay.rollout.restore, replay.film.changed_at[0])

    def action_save(self) -> None:
        if replay := self._shown():
            self.app.push_screen(SaveRollout(replay.rollout, self._steering))

    def _shown(self) -> "Replay | None":
        if self._replay is None:
            self.notify("No rollout is shown. Select a turn that tried a ball.")
        return self._replay

    def _swap(self, old: "Replay", make: Callable[[], "Rollout"], step: int) -> None:
        self._load(lambda: old.showing(make(), old.earlier), brief=False, start=step)
