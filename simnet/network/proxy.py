"""Loopback TCP relays that hold bytes back as their links would."""

import asyncio
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from types import TracebackType
from typing import Self

from simnet.network.wire import Cable, Wire

LOOPBACK = "127.0.0.1"
READ_BYTES = 16_384
MAX_IN_FLIGHT = 256  # reads; past this the sender is held up, as by a full TCP window


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


async def _carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, wire: Wire) -> None:
    """Relays one direction until its sender hangs up."""
    in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(MAX_IN_FLIGHT)

    async def deliver() -> None:
        while True:
            due, data = await in_flight.get()
            await asyncio.sleep(due - time.time())
            with suppress(ConnectionError):
                writer.write(data)
                await writer.drain()
            in_flight.task_done()

    delivery = asyncio.create_task(deliver())
    try:
        with suppress(ConnectionError):
            while data := await reader.read(READ_BYTES):
                await in_flight.put((wire.arrival(time.time(), len(data)), data))
        if not wire.is_cut(time.time()):  # a sender that gives up on a dead link takes its data with it
            await in_flight.join()
    finally:
        delivery.cancel()


class Proxies:
    """One listening port per cable, each leading to the centre's port. They run on a thread of their own."""

    def __init__(self, cables: Sequence[Cable], centre_port: int) -> None:
        self._centre_port = centre_port
        self._listeners = [(cable, socket.create_server((LOOPBACK, 0))) for cable in cables]
        self.ports: dict[str, int] = {cable.node: sock.getsockname()[1] for cable, sock in self._listeners}
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="proxies", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        with self._runner:
            self._runner.run(self._serve())

    async def _serve(self) -> None:
        servers = [await self._listen(cable, listener) for cable, listener in self._listeners]
        await self._stop.wait()
        for server in servers:
            server.close()

    async def _listen(self, cable: Cable, listener: socket.socket) -> asyncio.Server:
        async def relay(from_node: asyncio.StreamReader, to_node: asyncio.StreamWriter) -> None:
            # asyncio turns Nagle's algorithm off only on sockets that it made itself.
            to_node.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            writers = [to_node]
            directions: list[asyncio.Task[None]] = []
            try:
                from_centre, to_centre = await asyncio.open_connection(LOOPBACK, self._centre_port)
                writers.append(to_centre)
                directions.append(asyncio.create_task(_carry(from_node, to_centre, cable.up)))
                directions.append(asyncio.create_task(_carry(from_centre, to_node, cable.down)))
                await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
            except (OSError, asyncio.CancelledError):
                pass  # the centre is down, or the run is over: either way the node sees a hang-up
            finally:
                for direction in directions:
                    direction.cancel()
                for writer in writers:
                    writer.close()

        return await asyncio.start_server(relay, sock=listener)
