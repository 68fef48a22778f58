"""Where the centre's clock stands, as seen over the link."""

import math

MAX_DRIFT = 400e-6  # two crystals, each within 200 ppm


class ClockOffset:
    """The centre's clock minus ours.

    A reply that was stamped between our sending and our receiving bounds the offset from both sides. The
    bounds of all replies are intersected, and widen as the clocks may have drifted. So the fastest trip out
    and the fastest trip back both count, and a delayed reply moves nothing.
    """

    def __init__(self) -> None:
        self.replies = 0
        self.round_trip_s = 0.0
        self._low, self._high = -math.inf, math.inf
        self._updated = 0.0

    def observe(self, sent: float, stamped: float, received: float) -> None:
        """sent, received: on our clock. stamped: on the centre's."""
        slack = MAX_DRIFT * abs(received - self._updated)
        low, high = stamped - received, stamped - sent
        self._low, self._high = max(self._low - slack, low), min(self._high + slack, high)
        if self._low > self._high:  # one of the clocks stood still, as in a suspended laptop
            self._low, self._high = low, high
        self._updated = received
        self.replies += 1
        self.round_trip_s += (received - sent - self.round_trip_s) / min(self.replies, 8)

    @property
    def offset_s(self) -> float:
        return (self._low + self._high) / 2

    @property
    def uncertainty_s(self) -> float:
        """The true offset is at most this far from `offset_s`."""
        return (self._high - self._low) / 2
