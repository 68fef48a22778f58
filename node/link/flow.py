"""Flow control: a node that is not being heard drops its steps, so that no stale backlog builds up."""

from node.link.messages import WINDOW


class Window:
    """Numbers the messages, and remembers when the unacknowledged ones left."""

    def __init__(self) -> None:
        self._next = 0
        self._sent: dict[int, float] = {}

    @property
    def full(self) -> bool:
        return len(self._sent) >= WINDOW

    def number(self, now: float) -> int:
        """The `seq` of a message that leaves now."""
        self._sent[self._next] = now
        self._next += 1
        return self._next - 1

    def acknowledge(self, seq: int) -> float | None:
        """Frees `seq` and all before it. Returns when `seq` left, or None if it is not outstanding."""
        sent = self._sent.get(seq)
        if sent is not None:
            self._sent = {later: time for later, time in self._sent.items() if later > seq}
        return sent

    def clear(self) -> None:
        self._sent.clear()
