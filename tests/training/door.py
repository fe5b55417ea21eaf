from random import Random

from engine.api import Outcome, Task, ToolCall, tool


class Door(Task):
    """Knock on a door. One of them opens."""

    @tool
    def knock(self, door: int) -> str | Outcome:
        """Try a door from 1 to 6."""
        return Outcome(won=True, text="It opens.") if door == 3 else "Nobody is home."

    def random_call(self, rng: Random) -> ToolCall:
        return ToolCall(name="knock", arguments={"door": rng.randint(1, 6)})
