"""How the centre's event loop waits on a ZeroMQ socket."""

import asyncio
import math
import time

import zmq

from node.link.sockets import Socket, readable


class Waiter:
    """Sleeps until a socket has a message, a time has come, or `wake` is called."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._descriptor = int(socket.getsockopt(zmq.FD))
        self._woken = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._descriptor, self.wake)

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, until: float = math.inf) -> None:
        """until: monotonic time. It always yields to the loop, so a backlog cannot starve other tasks."""
        # The descriptor signals only changes, so what is already queued must be asked for.
        if readable(self._socket) or until <= time.monotonic():
            await asyncio.sleep(0)
            return
        timer = None if until == math.inf else self._loop.call_at(until, self.wake)
        try:
            await self._woken.wait()
        finally:
            self._woken.clear()
            if timer:
                timer.cancel()

    def close(self) -> None:
        self._loop.remove_reader(self._descriptor)
