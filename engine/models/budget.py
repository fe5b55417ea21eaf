"""The cap on spending. It holds with calls in flight, as each first sets aside its worst case."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from engine.core.chat import FREE, Usage
from engine.core.errors import LastingFault


class CapReached(LastingFault):
    def __init__(self, problem: str, needed: Usage = FREE) -> None:
        super().__init__(problem)
        self.needed = needed


class Budget:
    def __init__(self, max_cost: float, max_tokens: int | None, spent: Usage = FREE) -> None:
        self.max_cost, self.max_tokens = max_cost, max_tokens
        # Apart, since one model of unknown price must not hide what another has cost.
        self.dollars, self.tokens = spent.cost_usd or 0.0, spent.tokens
        self._held: list[Usage] = []
        self._released = asyncio.Event()

    def spend(self, usage: Usage) -> None:
        self.dollars += usage.cost_usd or 0.0
        self.tokens += usage.tokens

    def has_room_for(self, ceiling: Usage) -> bool:
        return not self._excess([*self._held, ceiling])

    @asynccontextmanager
    async def holding(self, ceiling: Usage) -> AsyncIterator[None]:
        """Wait until this much more is sure to fit, or raise CapReached if it never will."""
        while problem := self._excess([*self._held, ceiling]):
            if not self._held:
                raise CapReached(problem, ceiling)
            self._released.clear()
            await self._released.wait()
        self._held.append(ceiling)
        try:
            yield
        finally:
            self._held.remove(ceiling)
            self._released.set()

    def _excess(self, calls: list[Usage]) -> str:
        dollars = sum(call.cost_usd or 0.0 for call in calls)
        if dollars and self.dollars + dollars > self.max_cost:
            return (
                f"${self.dollars:.2f} is spent, and the next call could cost ${dollars:.2f}, which "
                f"would pass the cap of ${self.max_cost:g}. Raise it with --max-cost."
            )
        tokens = sum(call.tokens for call in calls)
        if self.max_tokens is not None and self.tokens + tokens > self.max_tokens:
            return (
                f"{self.tokens:,} tokens are used, and the next call could take {tokens:,}, which "
                f"would pass the cap of {self.max_tokens:,}. Raise it with --max-tokens."
            )
        return ""
