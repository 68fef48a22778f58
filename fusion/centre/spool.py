"""Handing work that may block, such as a write to a pipe or a disk, to a thread of its own."""

import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
FAREWELL_S = 2.0


class Spool(Generic[T]):
    """Calls `write` with each item in turn. `write` deals with its own errors."""

    def __init__(self, write: Callable[[T], None], backlog: int) -> None:
        self._backlog = backlog
        self._items: queue.SimpleQueue[T | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=(write,), daemon=True)
        self._thread.start()

    def put(self, item: T) -> bool:
        """Never blocks. False if the backlog is full, and the item was dropped."""
        if self._items.qsize() >= self._backlog:
            return False
        self._items.put(item)
        return True

    def close(self) -> bool:
        """Waits a little for the backlog. False if the thread is still stuck."""
        self._items.put(None)
        self._thread.join(FAREWELL_S)
        return not self._thread.is_alive()

    def _run(self, write: Callable[[T], None]) -> None:
        while (item := self._items.get()) is not None:
            write(item)
