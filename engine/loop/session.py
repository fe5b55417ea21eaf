"""A task's instance for one episode. Its code is the user's, so it may raise, hang or differ."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, Self

from pydantic_core import to_json

from engine.core.chat import ToolCall
from engine.core.episode import Episode
from engine.core.errors import LastingFault, own_traceback
from engine.core.generators import own_generator
from engine.core.task import Outcome, Task, defines
from engine.core.task_set import Experiment, TaskSet
from engine.core.tools import BadCall, ToolResult, bound, refused
from engine.core.workers import OwnThread, on_a_core

LONGEST_ANSWER = 20_000
"""Characters."""


class TaskFault(LastingFault):
    """No loss: the run pauses, and goes on once the task is mended."""


class Session:
    """Plain methods run on one thread of its own, and async ones on the event loop."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        self.settings, self.tasks, self.seed = experiment.settings, experiment.tasks, seed
        self._task: Task | None = None
        self._picture = ""
        self._thread: OwnThread | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_open(self) -> bool:
        return self._task is not None

    async def open(self) -> None:
        self._context, self._thread = own_generator(self.seed), OwnThread()
        self._task = await self._run("__init__", partial(self.tasks.open, self.seed))

    async def first_look(self, alone: bool) -> tuple[str, str]:
        """The first observation and picture. `alone` says that the Actor has no tools."""
        text = await self.ask("overview" if alone else "first_observation")
        self._picture = _text(await self.ask("picture"))
        return _text(text), self._picture

    async def replay(self, episode: Episode) -> None:
        """Bring a new instance to where the log says that the episode stands."""
        assert self._task
        answered = [(turn, turn.result) for turn in episode.trial if turn.result]
        if self._task.stateless:
            self._task.history = [result for _, result in answered]
            return
        for turn, logged in answered:
            if turn.call and not logged.malformed:
                now = await self.answer(turn.call)
                self.check_same(episode, f"turn {turn.number}", logged.text, now.text)
                self.check_same(episode, f"turn {turn.number}", logged.verdict, now.verdict)

    def check_same(self, episode: Episode, when: str, logged: object, now: object) -> None:
        if logged != now:
            raise TaskFault(
                f"At {when} of {episode.id} the task now answers {now!r:.200}, and the log has "
                f"{logged!r:.200}. The same seed and calls must give the same answers: mend the "
                "task, or resume with --restart to play that episode from its start."
            )

    async def answer(self, call: ToolCall) -> ToolResult:
        """A bad call is a result too."""
        task = self._task
        assert task
        try:
            tool = bound(self.tasks.tools, call)
        except BadCall as error:
            return refused(str(error), malformed=True)
        work = partial(tool, task)
        if task.stateless and self.settings.jobs > 1:
            alone = self.tasks.only([self.seed]), self.seed, task.history
            work = partial(on_a_core, _answer_elsewhere, *alone, call)
        try:
            answer = await self._run(call.name, work)
        except BadCall as error:
            answer = refused(_text(error))
        score, picture = await self.ask("partial_credit"), _text(await self.ask("picture"))
        with self._guard(call.name):
            result = _result(answer, score, "" if picture == self._picture else picture)
        self._picture, task.history = picture, [*task.history, result]
        return result

    async def reward(self, won: bool, turns: int) -> float:
        reward = await self.ask("reward", won, turns)
        with self._guard("reward"):
            return _between(-1, reward, "A reward")

    async def ask(self, method: str, *arguments: object) -> Any:
        """One of the contract's optional methods."""
        work = partial(getattr(self._task, method), *arguments)
        is_theirs = defines(self.tasks.task_class, method) or method == "overview"
        return await self._run(method, work) if is_theirs else work()

    async def close(self) -> None:
        try:
            if self._task:
                await self.ask("close")
        finally:
            if self._thread:
                self._thread.stop()
            self._task = self._thread = None

    async def _run(self, name: str, work: Callable[[], Any]) -> Any:
        assert self._thread
        try:
            async with asyncio.timeout(self.settings.time_limit):
                with self._guard(name):
                    answer = await self._thread.run(partial(self._context.copy().run, work))
                    if inspect.iscoroutine(answer):
                        return await asyncio.create_task(answer, context=self._context.copy())
                    return answer
        except TimeoutError:
            raise TaskFault(
                f"{self.tasks.name} gave no answer to {name} on seed {self.seed} in "
                f"{self.settings.time_limit:g} s. Mend it, or raise --time-limit."
            ) from None

    @contextmanager
    def _guard(self, name: str) -> Iterator[None]:
        try:
            yield
        except (BadCall, LastingFault):
            raise
        except Exception as error:
            raise TaskFault(
                f"{self.tasks.name} failed in {name} on seed {self.seed}:\n{own_traceback(error)}"
            ) from None


def _answer_elsewhere(tasks: TaskSet, seed: int, history: list[ToolResult], call: ToolCall) -> Any:
    task = tasks.open(seed)
    task.history = history
    return bound(tasks.tools, call)(task)


def _result(answer: object, score: float | None, picture: str) -> ToolResult:
    if isinstance(answer, Outcome):
        score = score if answer.score is None and not answer.won else answer.score
        verdict: Literal["won", "lost"] = "won" if answer.won else "lost"
        answer = ToolResult(summary=_text(answer.text or f"You have {verdict}."), verdict=verdict)
    elif not isinstance(answer, ToolResult):
        answer = ToolResult(summary=_text(answer))
    if score is None and not picture:
        return answer
    score = None if score is None else _between(0, score, "A score")
    return answer.model_copy(update={"score": score, "picture": picture})


def _text(value: object) -> str:
    if not isinstance(value, str | Exception):
        value = to_json(value, fallback=lambda it: it.tolist(), inf_nan_mode="strings").decode()
    text = str(value)
    if (over := len(text) - LONGEST_ANSWER) > 0:
        text = f"{text[:LONGEST_ANSWER]}\n[cut: {over:,} more characters]"
    return text.encode(errors="replace").decode()


def _between(lowest: int, value: float, what: str) -> float:
    if not lowest <= value <= 1:
        raise ValueError(f"{what} must be from {lowest} to 1, and this is {value!r}.")
    return float(value)
