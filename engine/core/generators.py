"""Gives each episode a global `random` of its own, so that episodes at once cannot disturb
each other where a task, or a library behind it, seeds and draws from that."""

import random
from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any

_generator = ContextVar[random.Random]("generator")


def own_generator(seed: int) -> Context:
    context = copy_context()
    context.run(_generator.set, random.Random(seed))
    return context


@cache
def separate_generators() -> None:
    """Before a task's code is imported. Outside an episode, `random` works as it did."""
    for name in random.__all__:
        if isinstance(getattr(usual := getattr(random, name), "__self__", None), random.Random):
            setattr(random, name, _dispatching(name, usual))


def _dispatching(name: str, usual: Callable[..., Any]) -> Callable[..., Any]:
    # A method, so that a class may keep it as an attribute just as it could the original.
    def call(_: object, *arguments: Any, **options: Any) -> Any:
        return getattr(_generator.get(None), name, usual)(*arguments, **options)

    return call.__get__(_generator)  # type: ignore[no-any-return]
