"""Running the node or the centre as a process: logs on stderr, and a clean end on SIGINT or SIGTERM."""

import contextlib
import logging
import os
import signal
from collections.abc import Callable, Coroutine
from typing import Any

from node.support.posix import require_posix

ENDINGS = (signal.SIGINT, signal.SIGTERM)
# Our matrices are small: more threads only add latency and memory. NumPy reads these as it is imported.
ONE_BLAS_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def log_to_stderr() -> None:
    # A descriptor of its own, since stderr is shut off while a sound card is being opened.
    stream = os.fdopen(os.dup(2), "w", errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", stream=stream)
    for package in ("node", "fusion"):
        logging.getLogger(package).setLevel(logging.INFO)


def _begin() -> None:
    require_posix("running a node, a centre or a dashboard")
    log_to_stderr()


def until_signalled() -> Callable[[], bool]:
    """Returns what tells a program with a loop of its own whether to go on."""
    _begin()
    received: list[int] = []
    for number in ENDINGS:
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: not received


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    import asyncio  # which a node does without

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in ENDINGS:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    with contextlib.closing(work):
        _begin()
        asyncio.run(main())
