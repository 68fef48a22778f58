"""The socket that nodes connect to."""

import contextlib
import errno
import socket as network
import time
from collections.abc import Callable
from dataclasses import replace

import zmq
from zmq.utils import z85

from fusion.centre.hub import Hub
from fusion.centre.waiter import Waiter
from fusion.site.folder import CentreKeys
from node.link.address import join_address, split_address
from node.link.sockets import Context, Socket, link_socket, readable
from node.support.errors import RoomprintError

ZAP_DOMAIN = b"roomprint"
QUEUE = 64  # messages per connection, each way: twice what an honest node leaves unacknowledged
BATCH = 64  # messages between two looks at the clock, plus BATCH_PER_NODE for each node
BATCH_PER_NODE = 16  # a whole backlog of steps that are not yet stale
WALL_JUMP_S = 0.001
COMPLAIN_EVERY_S = 60.0


def bind(socket: Socket, address: str, flag: str) -> str:
    """Returns the address that it got."""
    host, port = split_address(address)
    try:
        if host != "*" and ":" not in host:
            with contextlib.suppress(network.gaierror):  # ZeroMQ binds to interfaces, but not to host names
                host = network.gethostbyname(host)
        socket.bind(join_address(host, port))
    except zmq.ZMQError as error:
        if error.errno == errno.EADDRINUSE:
            raise RoomprintError(
                f"cannot listen on {address}: port {port} is already in use. "
                f"Stop the program that has it, or choose another port with {flag}."
            ) from None
        raise RoomprintError(
            f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}. "
            f"Give {flag} an address of this machine, and a port above 1023."
        ) from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def unix_offset() -> float:
    """Unix time minus monotonic time. Of three readings, one is unlikely to be interrupted."""
    return sorted(time.time() - time.monotonic() for _ in range(3))[1]


class Listener:
    """Carries messages between the nodes and the centre's state machine.

    refresh_keys: reads the site's enrolled keys again, so that a node is let in as soon as it is enrolled.
    """

    def __init__(
        self, context: Context, hub: Hub, keys: CentreKeys, refresh_keys: Callable[[], None]
    ) -> None:
        self._hub, self._centre, self._refresh_keys = hub, hub.centre, refresh_keys
        self._complained = -COMPLAIN_EVERY_S
        # ZeroMQ asks this socket about each handshake. With none, or with no domain, it would admit any key.
        self._gate = context.socket(zmq.REP)
        self._gate.bind("inproc://zeromq.zap.01")
        self._router = router = link_socket(context, zmq.ROUTER, hub.settings.bind)
        router.curve_server = True
        router.curve_secretkey = keys.secret_key.encode()
        router.zap_domain = ZAP_DOMAIN
        router.zap_enforce_domain = 1
        router.rcvhwm = router.sndhwm = QUEUE
        router.handshake_ivl = 5000
        self.address = bind(router, hub.settings.bind, "--bind")

    async def guard(self) -> None:
        """Answers ZeroMQ's questions about keys (the ZAP protocol, RFC 27)."""
        with contextlib.closing(Waiter(self._gate)) as waiter:
            while True:
                await waiter.wait()
                if not readable(self._gate):
                    continue
                version, number, domain, host, _, mechanism, *credentials = self._gate.recv_multipart()
                key = z85.encode(credentials[0]) if (domain, mechanism) == (ZAP_DOMAIN, b"CURVE") else b""
                self._refresh_keys()
                if self._centre.admits(key.decode()):
                    self._gate.send_multipart([version, number, b"200", b"OK", key, b""])
                else:
                    self._gate.send_multipart([version, number, b"400", b"not enrolled", b"", b""])
                    self._turned_away(host.decode())

    async def track(self) -> None:
        centre = self._centre
        with contextlib.closing(Waiter(self._router)) as waiter:
            self._hub.wake = waiter.wake
            while True:
                await waiter.wait(centre.wake_at)
                if abs((offset := unix_offset()) - centre.unix_offset) > WALL_JUMP_S:
                    centre.unix_offset = offset
                self._receive(BATCH + BATCH_PER_NODE * centre.n_connected)
                # Before tracking, whose time would otherwise count as the link's in the nodes' clocks.
                for route, message in centre.outgoing():
                    self._router.send_multipart([route, message], zmq.NOBLOCK)
                now = time.monotonic()
                for tick in centre.advance(now):
                    spent_ms = 1000 * (time.monotonic() - now)
                    self._hub.publish(replace(tick, latency_ms=tick.latency_ms + spent_ms))

    def _receive(self, most: int) -> None:
        """ZeroMQ takes from each connection in turn, so a flood on one leaves the others their share."""
        router = self._router
        for _ in range(most):
            if not readable(router):
                return
            route, frame = router.recv(), router.recv(copy=False)
            if frame.more:
                while router.recv(copy=False).more:
                    pass
                self._centre.drops["malformed"] += 1
            else:
                self._centre.receive(time.monotonic(), str(frame.get("User-Id")), route, frame.bytes)

    def _turned_away(self, host: str) -> None:
        self._centre.drops["unenrolled"] += 1
        if time.monotonic() - self._complained > COMPLAIN_EVERY_S:
            self._complained = time.monotonic()
            self._hub.report("refused", f"refused a node at {host}: its key is not enrolled")
