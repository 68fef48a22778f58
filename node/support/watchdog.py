"""Tells systemd that the program has started, and then that its loop still turns."""

import contextlib
import math
import os
import socket

BEATS_PER_TIMEOUT = 4


def supervised() -> bool:
    """Whether this is a systemd service, with nobody at a terminal to mend a mistake."""
    return bool(os.environ.get("NOTIFY_SOCKET"))


class Watchdog:
    """Call `beat` from the loop that does the work, by `wake_at`.

    Outside a systemd service it does nothing.
    """

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._every_s = int(os.environ.get("WATCHDOG_USEC", "0")) / 1e6 / BEATS_PER_TIMEOUT
        self.wake_at = -math.inf if self._address and self._every_s else math.inf
        if self._address:
            self._notify(b"READY=1")

    def beat(self, now: float) -> None:
        if now >= self.wake_at:
            self.wake_at = now + self._every_s
            self._notify(b"WATCHDOG=1")

    def _notify(self, message: bytes) -> None:
        address = self._address
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
            channel.setblocking(False)  # a busy systemd must not hold up audio; the next beat follows soon
            channel.sendto(message, "\0" + address[1:] if address.startswith("@") else address)
