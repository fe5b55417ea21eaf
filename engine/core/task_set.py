"""A run's tasks, one for each seed, and what a family may offer beyond the Task contract."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from engine.core.chat import ToolSpec
from engine.core.events import SceneExamined
from engine.core.settings import Settings
from engine.core.task import Task
from engine.core.tools import Tool, spec_of
from engine.core.values import Value
from skills.bank import Bank

if TYPE_CHECKING:
    from engine.core.agents import Recipes

MOST_MARKS = 64


class Origin(Value):
    """Where a run's tasks came from, unless they are a built-in puzzle."""

    source: str = ""
    """How to find the code of a task. A puzzle has none."""
    file: str = ""
    """The copy in the run's folder."""
    goal: tuple[str, str] | None = None
    digest: str


class TaskSet(ABC):
    """It can be pickled."""

    name: str
    origin: Origin | None = None
    physics: int | None = None
    """The version of the engine that replays its episodes, if one does."""
    libraries: tuple[str, ...] = ()
    """Those whose versions a run notes."""
    uses_cores = True
    """Whether stateless tools go to other processes when episodes are played at once."""
    advice = ""
    """To the Evolver, on writing entries that hold for other seeds."""

    @property
    @abstractmethod
    def task_class(self) -> type[Task]: ...

    @property
    @abstractmethod
    def rules(self) -> str:
        """The same for every seed."""

    @property
    @abstractmethod
    def tools(self) -> Sequence[Tool]: ...

    @property
    @abstractmethod
    def final_tool(self) -> str:
        """The one that an Actor with a single answer calls."""

    @abstractmethod
    def open(self, seed: int) -> Task: ...

    @abstractmethod
    def variant_of(self, seed: int) -> int: ...

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(map(spec_of, self.tools))

    @property
    def wording(self) -> object:
        """All of its own words that a model is sent, whatever the settings."""
        return self.rules, self.specs

    @property
    def copy_text(self) -> str:
        """What a run keeps under `origin.file`."""
        return ""

    @property
    def seeds(self) -> Collection[int] | None:
        """None if any seed will do."""
        return None

    def has(self, seed: int) -> bool:
        return self.seeds is None or seed in self.seeds

    def only(self, seeds: Iterable[int]) -> Self:
        """Enough for those seeds, and so less to store or to send to another process."""
        return self

    def check(self, settings: Settings) -> None:
        """Refuse now whatever would go wrong midway."""
        return

    @property
    def recipes(self) -> "Recipes | None":
        return None

    def examine(self, episode: str, seed: int) -> SceneExamined:
        """Under a shift, whether the seed is still worth scoring."""
        raise NotImplementedError

    @property
    def transfer_rules(self) -> str:
        """What a skill that is written for it from other tasks' must keep to."""
        return "- hold no particulars of the other tasks, since those mean nothing here."

    def transfer_fault(self, words: str, sources: Sequence[Bank]) -> str:
        return ""

    def marks(self, seeds: Iterable[int]) -> list[str]:
        """Digests of its content, which any copy of it shares, whatever that is named."""
        return [self.origin.digest] if self.origin else []

    def marks_in(self, bank: Bank, name: str) -> list[str]:
        return bank.marks.get(name, "").split()

    def marked(self, bank: Bank) -> Bank:
        if not self.origin or self.name not in bank.seen:
            return bank
        marks = [*bank.marks.get(self.name, "").split(), *self.marks(bank.seen[self.name])]
        text = " ".join([*dict.fromkeys(marks)][:MOST_MARKS])
        return bank.model_copy(update={"marks": bank.marks | {self.name: text}})

    def seeds_seen(self, bank: Bank) -> set[int]:
        """Those that have shaped the bank, under this name or under any other for the same."""

        def is_same(name: str) -> bool:
            theirs = {*self.marks_in(bank, name)}
            return bool(theirs and theirs & {*self.marks(bank.seen[name])})

        return {
            s for name in bank.seen if name == self.name or is_same(name) for s in bank.seen[name]
        }


@dataclass(frozen=True)
class Experiment:
    settings: Settings
    tasks: TaskSet

    def changed(self, changes: Mapping[str, object]) -> "Experiment":
        """For settings that the tasks do not depend on."""
        return Experiment(self.settings.changed(changes), self.tasks)

    @property
    def level_mark(self) -> dict[str, str]:
        """What tells apart two levels or tasks that share a name."""
        return {"level_digest": self.tasks.origin.digest} if self.tasks.origin else {}
