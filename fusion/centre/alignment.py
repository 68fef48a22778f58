"""Gathering the nodes' steps by capture time, and deciding how long to wait for a late one."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fusion.centre.tick import Arrival
from node.features.step import STEP_S
from node.link.messages import STALE_S

# A step goes out as soon as it is complete, so the wait costs latency only while a node is missing.
MIN_WAIT_S = 0.1
MAX_WAIT_S = 0.25
WAIT_PER_DELAY = 1.5
SPREAD_S = 0.05  # when even the first node is late, the others get this long to follow it
PEAK_MEMORY = math.exp(-STEP_S / 20)  # per step: a link that stalled is likely to do so again soon
PATIENCE_S = 0.5  # a node that has sent nothing timely for this long holds up the others no more
EARLY_S = 0.1  # no estimate of the clock is so far off that an honest step comes earlier


def step_end(index: int) -> float:
    return (index + 1) * STEP_S


def _wait_for(delay_s: float) -> float:
    return min(max(WAIT_PER_DELAY * delay_s, MIN_WAIT_S), MAX_WAIT_S)


@dataclass
class _Pace:
    newest: int = -1
    timely_at: float = -math.inf
    peak_delay_s: float = 0.0


class Aligner:
    """Times are on the centre's clock. Steps come out in order, each index at most once."""

    def __init__(self) -> None:
        self._pending: dict[int, dict[str, Arrival]] = {}
        self._paces: dict[str, _Pace] = {}
        self._released = -1
        self._least_delay_s = 0.0
        self._wait_s = MIN_WAIT_S  # `wait_s`, kept so that a message costs the same among any number of nodes

    def judge(self, clock: float, name: str, index: int) -> str | None:
        """Why a step cannot be real and new: "future", "stale" or "duplicate"; or None."""
        delay_s = clock - step_end(index)
        if delay_s < -EARLY_S:
            return "future"
        if delay_s > STALE_S:
            return "stale"
        return "duplicate" if name in self._paces and index <= self._paces[name].newest else None

    def add(self, clock: float, name: str, index: int, arrival: Arrival) -> bool:
        """Takes a step that `judge` let pass. False if its index has gone out without it."""
        pace = self._paces.setdefault(name, _Pace())
        pace.newest = index
        pace.peak_delay_s = max(arrival.delay_s, PEAK_MEMORY * pace.peak_delay_s)
        if index > self._released and index not in self._pending:
            self._least_delay_s = arrival.delay_s
        if arrival.delay_s <= max(MAX_WAIT_S, self._least_delay_s + SPREAD_S):
            pace.timely_at = clock
        if clock - pace.timely_at < PATIENCE_S:
            self._wait_s = max(self._wait_s, _wait_for(pace.peak_delay_s))
        if index <= self._released:
            return False
        self._pending.setdefault(index, {})[name] = arrival
        return True

    def overlook(self, name: str) -> None:
        """Does not wait for a node's next step, though it is used if it comes in time."""
        self._paces[name].timely_at = -math.inf

    def forget(self, name: str, *, discard: bool = False) -> None:
        """Stops waiting for a node. discard: what it has delivered is not to be used either."""
        self._paces.pop(name, None)
        if discard:
            for steps in self._pending.values():
                steps.pop(name, None)
            self._pending = {index: steps for index, steps in self._pending.items() if steps}

    def wait_s(self, clock: float) -> float:
        peaks = [pace.peak_delay_s for pace in self._paces.values() if clock - pace.timely_at < PATIENCE_S]
        return _wait_for(max(peaks, default=0))

    def deadline(self) -> float:
        """When the oldest waiting step goes out at the latest."""
        if not self._pending:
            return math.inf
        index = min(self._pending)
        wait_s = MAX_WAIT_S if self._starting(index) else self._wait_s
        first = next(iter(self._pending[index].values()))
        return step_end(index) + max(wait_s, first.delay_s + SPREAD_S)

    def release(self, clock: float, connected: Collection[str]) -> Iterator[tuple[int, dict[str, Arrival]]]:
        """The steps that are complete, or have waited long enough."""
        while self._pending:
            index = min(self._pending)
            if self._awaited(clock, index, connected) and clock < self.deadline():
                return
            self._released, self._wait_s = index, self.wait_s(clock)
            yield index, self._pending.pop(index)

    def _starting(self, index: int) -> bool:
        """After a silence nobody has a record of being timely, so every connected node gets its chance."""
        return (index - self._released) * STEP_S > PATIENCE_S

    def _awaited(self, clock: float, index: int, connected: Collection[str]) -> bool:
        starting = self._starting(index)
        for name in connected:
            pace = self._paces.get(name)
            if pace is None:
                if starting:
                    return True
            elif pace.newest < index and (starting or clock - pace.timely_at < PATIENCE_S):
                return True
        return False
