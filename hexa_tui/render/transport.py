"""The line under a scene: buttons, a track, the step, the speed and the verdict."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.cells import cell_len, set_cell_size

from hexa_tui.render.text import one_line
from levels.shapes import Point

_SHORTEST_TRACK = 6
_SYMBOLS = {
    "back": ("◀◀", "<<"),
    "play": ("▶ ", "> "),
    "pause": ("❚❚", "||"),
    "forward": ("▶▶", ">>"),
    "played": ("━", "="),
    "knob": ("●", "O"),
    "unplayed": ("─", "-"),
    "times": ("×", "x"),
    "won": ("✓", "+"),
    "lost": ("✗", "x"),
}


class Piece(NamedTuple):
    text: str
    look: Literal["button", "played", "unplayed", "quiet", "won", "lost"] = "quiet"
    control: Literal["back", "toggle", "forward", "track", "speed"] | None = None


@dataclass(frozen=True)
class Transport:
    step: int = 0
    steps: int | None = None
    """None for a still scene, which has no controls."""
    solved: bool = False
    playing: bool = False
    speed: float = 1.0
    note: str = ""
    pointer: Point | None = None
    ascii_only: bool = False

    def pieces(self, width: int) -> list[Piece]:
        """At most `width` cells. As room runs out, the least needed pieces go first."""
        note = one_line(self.note)
        if self.ascii_only:
            note = note.encode("ascii", "replace").decode()
        where = "{:+.2f} {:+.2f}".format(*self.pointer) if self.pointer else ""
        if self.steps is None:
            where = where[:width]
            return [Piece(set_cell_size(note, width - len(where))), Piece(where)]

        gap = Piece(" ")
        toggle = Piece(self._symbol("pause" if self.playing else "play"), "button", "toggle")
        back = Piece(self._symbol("back"), "button", "back")
        forward = Piece(self._symbol("forward"), "button", "forward")
        counter = Piece(f" {self.step:>{len(str(self.steps))}}/{self.steps}")
        speed = Piece(f" {self.speed:g}{self._symbol('times')}", control="speed")
        outcome: Literal["won", "lost"] = "won" if self.solved else "lost"
        verdict = f" {self._symbol(outcome)} {outcome}" if self.step == self.steps else ""
        end = Piece(verdict.ljust(7), outcome)
        # The pointer takes the note's place, so that the track holds still under the mouse.
        room = min(max(cell_len(note), 11), width - 44)
        aside = Piece(" " + set_cell_size(where or note, max(room, 11)))
        readings = [Piece(f" {where}".ljust(len(counter.text + speed.text)))]
        if room >= 11:
            readings = [counter, speed, aside]
        elif not where:
            readings = [counter, speed]
        for before, after in (
            ([back, gap, toggle, gap, forward, gap], [*readings, end]),
            ([toggle, gap], [*readings, end]),
            ([toggle, gap], [end]),
            ([], []),
        ):
            length = width - sum(cell_len(piece.text) for piece in (*before, *after))
            if length >= _SHORTEST_TRACK:
                return [*before, *self._track(length, self.step / max(self.steps, 1)), *after]
        return []

    def _track(self, length: int, share: float) -> tuple[Piece, Piece]:
        played = round(share * (length - 1))
        return (
            Piece(self._symbol("played") * played + self._symbol("knob"), "played", "track"),
            Piece(self._symbol("unplayed") * (length - 1 - played), "unplayed", "track"),
        )

    def _symbol(self, name: str) -> str:
        return _SYMBOLS[name][self.ascii_only]
