"""Which step of a rollout to show at each moment of its playback."""

from dataclasses import dataclass
from typing import Self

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
