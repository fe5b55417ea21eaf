from random import Random

from engine.api import Outcome, Task, tool


class Lock(Task):
    """Open a lock whose code is a whole number from 0 to 99."""

    def __init__(self, seed: int) -> None:
        self.code = Random(seed).randrange(100)

    @tool
    def guess(self, number: int) -> str | Outcome:
        """Try a code."""
        if number == self.code:
            return Outcome(won=True, text="It opens.")
        return "Too low." if number < self.code else "Too high."
