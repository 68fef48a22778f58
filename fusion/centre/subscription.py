"""How a service follows the ticks without ever holding them up."""

import asyncio
from collections import deque
from typing import Self

from fusion.centre.tick import Tick


class Subscription:
    """`with` subscribes, and `async for` reads. missed: the ticks that a lagging reader has lost."""

    def __init__(self, registry: set["Subscription"], backlog: int, *, positions_only: bool) -> None:
        self.missed = 0
        self._registry = registry
        self._positions_only = positions_only
        self._ticks: deque[Tick] = deque(maxlen=backlog)
        self._arrived = asyncio.Event()

    def offer(self, tick: Tick) -> None:
        if tick.has_position or not self._positions_only:
            self.missed += len(self._ticks) == self._ticks.maxlen
            self._ticks.append(tick)
            self._arrived.set()

    def __enter__(self) -> Self:
        self._registry.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._registry.discard(self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Tick:
        if self._ticks:
            await asyncio.sleep(0)  # catching up must leave room for tracking
        while not self._ticks:
            self._arrived.clear()
            await self._arrived.wait()
        return self._ticks.popleft()
