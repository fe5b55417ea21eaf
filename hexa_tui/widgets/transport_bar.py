"""A player's controls, for the eye and the mouse."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget

from hexa_tui.render.transport import Transport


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
