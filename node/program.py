"""The node program: a socket and a clock around the node's state machine."""

import logging
import select
import time
from collections.abc import Callable

import zmq

from node.audio.health import Fault, findings
from node.audio.source import AudioSource
from node.config import NodeConfig
from node.link.dialling import Addresses, unknown_name
from node.link.probe import diagnose
from node.link.sockets import Context, Socket, node_socket, readable
from node.machine import Node
from node.support.watchdog import Watchdog

FAREWELL_MS = 500  # how long the last steps may take to leave
log = logging.getLogger(__name__)


class _Commentary:
    """Logs each change once, so that a week without a centre is one line."""

    def __init__(self) -> None:
        self._link = self._model = ""
        self._faults: tuple[Fault, ...] = ()

    def link(self, level: int, text: str) -> None:
        if text != self._link:
            self._link = text
            log.log(level, "%s", text)

    def follow(self, node: Node, address: str) -> None:
        if node.session.welcome:
            self.link(logging.INFO, f"connected to {address} as {node.session.welcome.name}")
        if node.model and node.model != self._model:
            log.info("using model %s", node.model)
        if node.health.faults != self._faults:
            for finding in findings(node.health):
                if finding.code not in self._faults:
                    log.warning("%s %s", finding.problem, finding.remedy)
        self._model, self._faults = node.model, node.health.faults


def _send(socket: Socket, messages: list[bytes]) -> None:
    try:
        for message in messages:
            socket.send(message, zmq.NOBLOCK)
    except zmq.Again:
        pass  # not connected: the session notices by itself


def run_node(config: NodeConfig, source: AudioSource, go_on: Callable[[], bool]) -> None:
    """Runs until the source ends or `go_on` is false. An event loop would cost as much as a silent step."""
    node = Node(source, shape=config.shape)
    addresses, commentary, watchdog = Addresses(config), _Commentary(), Watchdog()
    context: Context = zmq.Context()

    def converse(socket: Socket) -> tuple[str | None, bool]:
        """Until the node finishes or asks for a new connection.

        Returns the address that was called, if one was known, and whether the centre ever answered.
        """
        connection, address, answered = node.connection, None, False
        descriptors = [int(socket.getsockopt(zmq.FD))]
        while not node.finished and node.connection == connection:
            if address is None and (address := addresses.current()):
                socket.connect(address)
            # The descriptor signals only changes, so what is already queued must be asked for.
            if readable(socket):
                node.receive(time.monotonic(), socket.recv())
                if not answered:
                    socket.disable_monitor()  # unread events would in the end block the socket
                answered = True
            elif (wait_s := node.wake_at - time.monotonic()) > 0:
                select.select(descriptors, (), (), wait_s)
            watchdog.beat(now := time.monotonic())
            if not go_on():
                _send(socket, node.leave(now))
            elif now >= node.wake_at:
                node.unix_offset = time.time() - now
                _send(socket, node.advance(now))
                commentary.follow(node, address or config.address)
        return address, answered

    try:
        while not node.finished:
            socket = node_socket(context, config, config.address)
            monitor = socket.get_monitor_socket()
            try:
                address, answered = converse(socket)
                if answered or not go_on():
                    if not node.finished:
                        commentary.link(logging.WARNING, "the centre has gone silent; reconnecting")
                    continue
                cause = diagnose(monitor, address) if address else unknown_name(config.address)
                if node.finished:
                    log.warning("the audio has ended, and %s", cause)
                else:
                    commentary.link(logging.WARNING, f"{cause} Still trying.")
                    addresses.move_on()
            finally:
                socket.disable_monitor()
                monitor.close(0)
                socket.close(FAREWELL_MS if node.finished else 0)
    finally:
        context.term()
