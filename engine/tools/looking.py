"""The tools that read a scene without running it."""

from dataclasses import replace
from functools import cache

from engine.tools.bench import Bench, rounded
from engine.tools.tool import Tool, ToolResult
from engine.values import Data
from levels.level import Measurement
from levels.placement import MAX_RADIUS, MIN_RADIUS
from levels.scene import HALF_BOX
from levels.shapes import Ball, Bar, Basket, Shape


def get_level_state(bench: Bench) -> ToolResult:
    """List every object (place, angle in degrees, size, whether it moves), the goal and the
    legal range."""
    scene = bench.scene
    box = [-HALF_BOX, HALF_BOX]
    state = {
        "objects": {shape.name: _state_of(shape) for shape in scene.objects},
        "goal": scene.goal,
        "legal": {"x": box, "y": box, "radius": [MIN_RADIUS, MAX_RADIUS]},
    }
    summary = f"{len(scene.objects)} objects; {scene.goal[0]} must touch {scene.goal[1]}."
    return ToolResult(summary=summary, data=rounded(state))


@cache
def measuring(measurement: Measurement) -> Tool:
    """A level's measurement as a tool, under its own name and docstring."""

    def tool(bench: Bench) -> ToolResult:
        measured = measurement(replace(bench.scene, gravity=bench.physics.gravity))
        return ToolResult(summary="Measured the scene.", data=rounded(measured))

    tool.__name__, tool.__doc__ = measurement.__name__, measurement.__doc__
    return tool


def size_of(shape: Shape) -> dict[str, float]:
    match shape:
        case Ball():
            return {"radius": shape.radius}
        case Bar():
            return {"length": shape.length, "thickness": shape.thickness}
        case Basket():
            return {"scale": shape.scale, "rim_width": shape.rim_width, "height": shape.height}


def _state_of(shape: Shape) -> Data:
    place = {"kind": shape.kind, "x": shape.x, "y": shape.y, "angle": shape.angle}
    anchor = {"anchor": shape.anchor} if isinstance(shape, Basket) else {}
    return {**place, **size_of(shape), **anchor, "moves": shape.dynamic}
