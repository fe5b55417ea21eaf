"""What a physics engine must do. All else about rollouts is written once, against this."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from engine.physics.records import Contact, Motion, Pose
from levels.shapes import Shape

if TYPE_CHECKING:  # A verdict needs no numpy, so a worker starts without it.
    import numpy as np
    from numpy.typing import NDArray

WALLS = ("left_wall", "right_wall", "bottom_wall", "top_wall")


class Camera(Protocol):
    @property
    def shoot(self) -> Callable[[], None]:
        """Notes where things now stand. It is called at the start, and after every step."""

    def track(self, name: str) -> "NDArray[np.float64]":
        """A row for each shot: that object's x, y and angle in radians."""


class Simulation(Protocol):
    """Made from a scene, a placement or None, and the physics. It is run once."""

    objects: tuple[Shape, ...]
    """The scene's, and then the red ball."""
    step: int
    """The steps taken. During a step, it counts that one."""
    held: int
    """For how many steps the goal pair has now been touching, by this engine's clock."""
    wait_until: int
    """Up to this step it goes on though everything sleeps, for an intervention to come."""
    contacts: list[Contact] | None
    """None at first. If set to a list, each meeting of two solid pieces is added to it."""

    @property
    def solved(self) -> bool: ...

    def run(self, stop_step: int) -> Iterator[int]:
        """Yields after each step, until the goal is reached or everything sleeps short of it."""

    def pose(self, name: str) -> Pose:
        """Of a moving object."""

    def camera(self, names: Sequence[str]) -> Camera:
        """For these moving objects, in a rollout with no interventions. PoseCamera will do."""

    def motions(self) -> dict[str, Motion]:
        """Of every moving object: in the order of `objects`, and then as they were added."""

    def push(self, name: str, vx: float, vy: float) -> None:
        """Adds to a moving object's velocity, and wakes it."""

    def add(self, shape: Shape) -> None: ...

    def remove(self, name: str) -> None:
        """Whatever was asleep on it must fall."""


class PoseCamera:
    """Asks for each object's pose in turn."""

    def __init__(self, names: Sequence[str], pose: Callable[[str], Pose]) -> None:
        self._pose = pose
        self._poses: dict[str, list[Pose]] = {name: [] for name in names}

    def shoot(self) -> None:
        for name, poses in self._poses.items():
            poses.append(self._pose(name))

    def track(self, name: str) -> "NDArray[np.float64]":
        import numpy as np

        return np.array(self._poses[name], np.float64)
