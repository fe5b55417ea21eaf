"""What an Evolver is given for one pass, and what it gives back."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass

from engine.rehearsal.stage import Rehearsal
from engine.runs.episode import Episode
from engine.runs.events import PassName
from engine.runs.settings import Settings
from engine.tools.task import Task
from skills.bank import Bank
from skills.edits import Edit, Revision, revise


@dataclass(frozen=True)
class Lesson:
    settings: Settings
    round: int
    name: PassName
    bank: Bank
    """For the second pass, as the first one would leave it."""
    episodes: tuple[Episode, ...]
    """The round's wins and losses. An error teaches nothing."""
    tasks: Mapping[str, Task]
    """By episode."""
    protected: frozenset[str] = frozenset()
    rehearsal: Rehearsal | None = None
    """Only in the first pass, and only with --rehearse."""

    @property
    def wins(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.outcome == "won"]

    @property
    def losses(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.outcome == "lost"]

    def revised(self, edits: Iterable[Edit]) -> Revision:
        """What these edits would make of the bank."""
        rewards = {each.id: each.reward for each in self.episodes if each.reward is not None}
        return revise(self.bank, edits, "evolver", self.settings, rewards, self.protected)


class NoUsableAnswer(Exception):
    """The pass has failed, and the bank stays as it was."""


Evolver = Callable[[Lesson], Awaitable[list[Edit]]]
