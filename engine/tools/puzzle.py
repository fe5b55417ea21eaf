"""One scene of one level, offered as a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from engine.models.chat import ToolCall, ToolSpec
from engine.physics.settings import HOLD_STEPS, MAX_STEPS, PAPER_PHYSICS, Physics
from engine.tools import recipe as recipes
from engine.tools.bench import Bench
from engine.tools.intervening import simulate_intervention
from engine.tools.looking import get_level_state, measuring, size_of
from engine.tools.task import WorkedOut
from engine.tools.tool import Tool, ToolResult, run_tool, spec_of
from engine.tools.tracing import predict_first_contact, simulate_with_trace, trace_green_ball
from engine.tools.trying import finish, get_contact_log, simulate_action, simulate_partial
from engine.values import Data
from levels.level import Level
from levels.placement import MAX_RADIUS, MIN_RADIUS, random_placement
from levels.scene import HALF_BOX, STEPS_PER_SECOND, Scene

_EVERY_LEVEL = (get_level_state, simulate_action, simulate_partial, get_contact_log, finish)
_ON_REQUEST: dict[str, Tool] = {
    tool.__name__: tool for tool in (simulate_with_trace, trace_green_ball, predict_first_contact)
}


@dataclass(frozen=True)
class Puzzle:
    level: Level
    scene: Scene
    physics: Physics = PAPER_PHYSICS
    interventions: bool = False

    @property
    def description(self) -> str:
        one, other = self.scene.goal
        return (
            f"A 2D physics puzzle in a closed box: x and y run from {-HALF_BOX:g} to {HALF_BOX:g}, "
            f"y is up, gravity is {self.physics.gravity:g}. {self.level.description}\n"
            f"Your one action is to add a red ball (x, y, radius), at rest, before time starts. "
            f"Its radius is {MIN_RADIUS} to {MAX_RADIUS}; it must be wholly inside the box and "
            f"touch no object.\n"
            f"You win if {one} and {other} touch without a break for "
            f"{HOLD_STEPS / STEPS_PER_SECOND:g} s ({HOLD_STEPS} steps) within {MAX_STEPS} steps."
        )

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        return tuple(spec_of(tool) for tool in self._functions())

    def call(self, call: ToolCall, earlier: Sequence[ToolResult]) -> ToolResult:
        return run_tool(self._functions(), Bench(self.scene, self.physics, earlier), call)

    def features(self) -> dict[str, float]:
        return {
            f"{shape.name}.{key}": float(value)
            for shape in self.scene.objects
            for key, value in (
                {"x": shape.x, "y": shape.y, "angle": shape.angle} | size_of(shape)
            ).items()
        }

    def random_action(self, rng: Random) -> Data:
        return random_placement(self.scene, rng)._asdict()

    def work_out(self, recipe: Data) -> WorkedOut:
        return recipes.work_out(recipe, self.scene)

    def _functions(self) -> tuple[Tool, ...]:
        return (
            *_EVERY_LEVEL,
            *map(measuring, self.level.measurements),
            *(_ON_REQUEST[name] for name in self.level.simulation_tools),
            *([simulate_intervention] if self.interventions else []),
        )
