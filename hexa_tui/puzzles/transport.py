"""A replay's clock, and its controls for the eye and the mouse."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget

from hexa_tui.render.text import one_line
from levels.shapes import Point

STEPS_PER_SECOND = 60
_HOLD, _BRIEF_LOSS, _BRIEF_WIN = 0.3, 1.5, 3.0


@dataclass(frozen=True)
class Timeline:
    steps: int
    seconds: float
    """How long the motion takes."""
    hold: float = 0.0
    """How long the placement stands still before that."""

    @classmethod
    def real_time(cls, steps: int) -> Self:
        return cls(steps, steps / STEPS_PER_SECOND)

    @classmethod
    def brief(cls, steps: int, solved: bool) -> Self:
        allowed = (_BRIEF_WIN if solved else _BRIEF_LOSS) - _HOLD
        return cls(steps, min(steps / STEPS_PER_SECOND, allowed), _HOLD)

    def step_at(self, clock: float) -> int:
        moving = max(clock - self.hold, 0)
        if moving >= self.seconds:
            return self.steps
        # The first moments decide a rollout, so time is made up mostly towards the end.
        excess = self.steps - self.seconds * STEPS_PER_SECOND
        share = moving / self.seconds
        return round(moving * STEPS_PER_SECOND + excess * share**3)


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


class TransportBar(Widget):
    COMPONENT_CLASSES = {
        f"transport--{look}" for look in ("button", "played", "unplayed", "quiet", "won", "lost")
    }
    DEFAULT_CSS = """
    TransportBar {
        height: 1;
        padding: 0 1;
        & > .transport--button { color: $foreground; }
        & > .transport--played { color: $text-primary; }
        & > .transport--unplayed { color: $foreground 25%; }
        & > .transport--quiet { color: $foreground 65%; }
        & > .transport--won { color: $text-success; text-style: bold; }
        & > .transport--lost { color: $text-error; }
    }
    """
    ALLOW_SELECT = False

    transport = reactive(Transport())

    @dataclass
    class Pressed(Message):
        button: str

    @dataclass
    class Dragged(Message):
        share: float
        """How far along the track: 0 at its start and 1 at its end."""

    def render_line(self, y: int) -> Strip:
        segments = [
            Segment(piece.text, self.get_component_rich_style(f"transport--{piece.look}"))
            for piece in self.transport.pieces(self.size.width)
        ]
        return Strip(segments).adjust_cell_length(self.size.width, self.rich_style)

    def _controls(self) -> list[str | None]:
        """What each cell of the bar controls."""
        pieces = self.transport.pieces(self.size.width)
        return [piece.control for piece in pieces for _ in range(cell_len(piece.text))]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        control = dict(enumerate(self._controls())).get(event.get_content_offset_capture(self).x)
        if control == "track":
            self.capture_mouse()
            self._drag(event)
        elif control:
            self.post_message(self.Pressed(control))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._drag(event)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _drag(self, event: events.MouseEvent) -> None:
        controls = self._controls()
        if "track" in controls:
            along = event.get_content_offset_capture(self).x - controls.index("track")
            self.post_message(self.Dragged(along / (controls.count("track") - 1)))
