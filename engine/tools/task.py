"""All that the loop and the model-backed agents know of a puzzle."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

from engine.models.chat import ToolCall, ToolSpec
from engine.tools.tool import ToolResult
from engine.values import Data, Value

SUBMIT = "finish"
"""The tool that gives the final answer. Its arguments are the task's action."""
TRY = "simulate_action"
"""The tool that tries an action without giving up the episode."""
LOOK = "get_level_state"
"""The tool that tells what the puzzle is."""


class WorkedOut(Value):
    """What a recipe comes to in one task."""

    action: Data | None
    """None where it gives no legal action here."""
    text: str


class Task(Protocol):
    """One puzzle. It holds no state, and can be pickled."""

    @property
    def description(self) -> str:
        """The rules and the goal, the same for every seed."""

    @property
    def tools(self) -> tuple[ToolSpec, ...]: ...

    def call(self, call: ToolCall, earlier: Sequence[ToolResult]) -> ToolResult:
        """Run a tool, given the episode's results so far. A bad call is a result too."""

    def features(self) -> dict[str, float]:
        """Numbers that are close for puzzles that are alike."""

    def random_action(self, rng: Random) -> Data: ...

    def work_out(self, recipe: Data) -> WorkedOut: ...
