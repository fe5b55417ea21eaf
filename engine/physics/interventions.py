"""What can be done to a rollout on its way: plain values that need no pymunk."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from engine.core.errors import InputError
from engine.physics.settings import MAX_STEPS
from levels.shapes import Ball, Shape

When = int | tuple[str, str]
"""After that step, or after the step in which those two objects next meet. 0 is the start."""


@dataclass(frozen=True)
class _Timed:
    at: When = field(kw_only=True)


@dataclass(frozen=True)
class Push(_Timed):
    """Adds to a moving object's velocity, in metres a second."""

    name: str
    vx: float
    vy: float


@dataclass(frozen=True)
class Move(_Timed):
    """Sets any object down elsewhere, at rest. Without an angle, it keeps the one it has."""

    name: str
    x: float
    y: float
    angle: float | None = None


@dataclass(frozen=True)
class Add(_Timed):
    shape: Shape

    @property
    def name(self) -> str:
        return self.shape.name


@dataclass(frozen=True)
class Remove(_Timed):
    name: str


Intervention = Push | Move | Add | Remove
Kind = Literal["push", "move", "add", "remove"]


def from_form(kind: Kind, name: str, at: When, x: float, y: float, radius: float) -> Intervention:
    """From the flat fields of a dialog or a tool call, where what is added is a ball."""
    match kind:
        case "push":
            return Push(name, x, y, at=at)
        case "move":
            return Move(name, x, y, at=at)
        case "add":
            return Add(Ball(name=name, color="gray", dynamic=True, x=x, y=y, radius=radius), at=at)
        case "remove":
            return Remove(name, at=at)


def check_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(
            f"There is no object {str(name)[:80]!r} at that time. "
            f"The objects are: {', '.join(known)}."
        )


def check_when(when: object, known: Collection[str]) -> None:
    match when:
        case int() if 0 <= when < MAX_STEPS:
            pass
        case (str(one), str(other)) if one != other:
            check_name(one, known)
            check_name(other, known)
        case _:
            raise InputError(
                f"{repr(when)[:80]} is no time to stop at: give a whole step from 0 to "
                f"{MAX_STEPS - 1}, or the names of two objects that meet."
            )
