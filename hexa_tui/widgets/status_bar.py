"""Where the run stands, and what it has cost. Always in view."""

from textual.content import Content
from textual.widget import Widget

from engine.analysis.summary import Score
from engine.runs.episode import Episode
from engine.runs.state import RunState
from hexa_tui.render.results import dollars, title
from hexa_tui.render.text import one_line
from hexa_tui.widgets.seed_strip import Subject

_BADGES = {"RUNNING": "$success", "FINISHED": "$primary", "FOLLOWING": "$success"}


class StatusBar(Widget):
    _title = _place = _totals = _badge = ""

    def show(self, state: RunState, score: Score, place: str, badge: str) -> None:
        tokens = state.usage.tokens
        totals = [
            f"{score.solved}/{score.episodes} won",
            score.errors and f"{score.errors} err",
            f"{tokens / 1000:,.0f}k tok" if tokens >= 10_000 else f"{tokens} tok",
            dollars(state.usage.cost_usd),
        ]
        self._title, self._place, self._badge = one_line(title(state.settings)), place, badge
        self._totals = " · ".join(str(part) for part in totals if part)
        self.refresh()

    def render(self) -> Content:
        colour = _BADGES.get(self._badge, "$warning")
        badge = (f" {self._badge} ", f"bold auto on {colour}")
        right = Content.assemble(f" {self._totals} ", badge)
        room = max(self.size.width - right.cell_length, 0)
        left = Content.assemble(
            (f" {self._title}", "bold"), ("    " + self._place, "$foreground 60%")
        )
        if left.cell_length > room:
            left = Content.styled(f" {self._title}", "bold")
        return left.truncate(room, ellipsis=True, pad=True) + right


def place_of(subject: Subject | None, rounds: int) -> str:
    if subject is None:
        return ""
    number = subject.start.round
    round = f"round {number}/{rounds}" if number else "warm-up"
    if not isinstance(subject, Episode):
        return f"{round} · evolving"
    start = subject.start
    return f"{round} · seed {start.seed} · turn {len(subject.turns)}/{start.max_turns}"
