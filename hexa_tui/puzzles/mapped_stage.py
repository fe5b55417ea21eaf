"""A stage that can also show where the winning placements are. A match has none."""

from time import monotonic

from engine.core.episode import Episode
from engine.tasks.puzzles.maps import RESOLUTION, WinMap, promising_radius, survey
from engine.tasks.puzzles.marks import Mark, recipes_in, tries_in
from engine.tasks.puzzles.puzzle_set import puzzles_of
from hexa_tui.expected import EXPECTED
from hexa_tui.puzzles.overlay import legend
from hexa_tui.puzzles.picture import Overlay
from hexa_tui.puzzles.stage import Stage
from levels.placement import MAX_RADIUS, MIN_RADIUS

_RADIUS_STEP = 0.1
_REDRAW_SECONDS = 0.1


class MappedStage(Stage):
    mapping = False
    _episode: Episode | None = None
    _turn = 0
    _radius: float | None = None
    """None while one is being chosen."""
    _marks: tuple[Mark, ...] = ()
    _drawn_at = 0.0

    def show_turn(
        self, episode: Episode, number: int, brief: bool = False, still: bool = False
    ) -> None:
        if self.mapping and episode is not self._episode:
            self.toggle_map()
        # A live run's tries would start the map over before it showed anything.
        picked = number != self._turn and not brief
        self._episode, self._turn = episode, number
        super().show_turn(episode, number, brief, still)
        if self.mapping:
            self._find_marks(episode)
            if picked and (radius := self._selected_radius(episode)) not in (None, self._radius):
                self._begin(episode, radius)
            elif self.view.overlay:
                self._draw(self.view.overlay.wins)

    def toggle_map(self) -> None:
        if self.mapping:
            self.workers.cancel_node(self.view)
            self.mapping, self.view.overlay = False, None
            self.border_title, self.border_subtitle = self.heading, self.warning
        elif self._episode:
            self._find_marks(self._episode)
            self.mapping = True
            if not self.is_busy:
                self.action_seek(0)  # A map is about where things start.
            self._begin(self._episode, self._selected_radius(self._episode))

    def change_radius(self, notches: int) -> None:
        if self.mapping and self._episode and self._radius:
            radius = round(self._radius + notches * _RADIUS_STEP, 3)
            if (radius := min(max(radius, MIN_RADIUS), MAX_RADIUS)) != self._radius:
                self._begin(self._episode, radius)

    def _selected_radius(self, episode: Episode) -> float | None:
        """Of the selected try, or else of the last before it, or else of the first."""
        trials = [result.trial for result in episode.results]
        nearest = filter(None, [*reversed(trials[: self._turn]), *trials])
        return next((float(trial.action["radius"]) for trial in nearest), None)

    def _find_marks(self, episode: Episode) -> None:
        scene = puzzles_of(self.run).scene(episode.start.seed)
        self._marks = (*tries_in(episode), *recipes_in(self.run.bank(), scene))

    def _begin(self, episode: Episode, radius: float | None) -> None:
        self._radius, self.view.overlay = radius, None
        self.border_title = f"Map · radius {radius:g}" if radius else "Map · choosing a radius"

        async def compute() -> None:
            scene = puzzles_of(self.run).scene(episode.start.seed)
            try:
                self._radius = radius or await promising_radius(scene, self.physics)
                await survey(scene, self.physics, self._radius, RESOLUTION, show=self._grown)
            except EXPECTED as error:
                self.notify(f"No map: {error}", severity="error")
                self.toggle_map()

        # The view owns it, because showing another turn cancels the stage's own workers.
        self.view.run_worker(compute, exclusive=True)  # type: ignore[arg-type]

    def _grown(self, wins: WinMap) -> None:
        if not self.mapping or wins.radius != self._radius:
            return  # A survey that was cancelled can still report the chunk that had just come in.
        if wins.progress == 1 or monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self._draw(wins)

    def _draw(self, wins: WinMap) -> None:
        self._drawn_at, self.view.overlay = monotonic(), Overlay(wins, self._marks)
        done = f"{wins.won} of {wins.legal:,} win"
        standing = done if wins.progress == 1 else f"{int(100 * wins.progress)}% done"
        self.border_title = f"Map · radius < {wins.radius:g} > · {standing}"
        self.border_subtitle = legend(self._marks, self.glyphs)
