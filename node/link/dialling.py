"""Where to call the centre.

libzmq looks names up on its one I/O thread, so a lookup that hangs would stop every connection. It is only
ever given numbers, and names are looked up here.
"""

import ipaddress
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future

from node.link.address import join_address, split_address
from node.link.discovery import find_centre, is_loopback
from node.link.enrolment import Enrolment


def _in_background(search: Callable[[], list[str]]) -> Future[list[str]]:
    """Unlike a pool's thread, this one never holds up the program's end."""
    answer: Future[list[str]] = Future()
    threading.Thread(target=lambda: answer.set_result(search()), name="lookup", daemon=True).start()
    return answer


def look_up(address: str) -> Future[list[str]]:
    """The numeric addresses of tcp://HOST:PORT; none if the name is unknown."""
    host, port = split_address(address)

    def ask() -> list[str]:
        try:
            found = socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []
        return [join_address(str(entry[4][0]), port) for entry in found]

    try:
        ipaddress.ip_address(host)
    except ValueError:
        return _in_background(ask)
    answer: Future[list[str]] = Future()
    answer.set_result([join_address(host, port)])
    return answer


def unknown_name(address: str) -> str:
    return (
        f"the name {split_address(address)[0]!r} cannot be looked up. Check the network, or put the "
        "centre's IP in `address`."
    )


class Addresses:
    """The node's own address and, in turn with it, any that mDNS has found. Nothing here waits."""

    def __init__(self, config: Enrolment) -> None:
        self._config = config
        self._own: list[str] = []
        self._found: list[str] = []
        self._failures = 0
        self._lookup = look_up(config.address)
        self._search: Future[list[str]] | None = None

    def current(self) -> str | None:
        """None while no address is known. One that was known outlasts a lookup that fails."""
        if self._lookup.done():
            self._own = self._lookup.result() or self._own
        if self._search and self._search.done():
            self._found = self._search.result() or self._found
        known = list(dict.fromkeys(self._own + self._found))
        return known[self._failures % len(known)] if known else None

    def move_on(self) -> None:
        """The current address is silent, so the next is tried, and the centre is looked for anew."""
        self.current()
        self._failures += 1
        if self._lookup.done():
            self._lookup = look_up(self._config.address)
        wanted = self._config.discover and not is_loopback(self._config.address)
        if wanted and (self._search is None or self._search.done()):
            self._search = _in_background(lambda: find_centre(self._config.centre_key))
