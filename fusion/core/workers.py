"""Extracting takes on all cores. Threads gain nothing there: they spend it on Python's lock."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from functools import cache
from typing import TypeVar

T = TypeVar("T")

WORKER_S = 100.0  # of one pair's sound: less does not repay a process's start
MOST_WORKERS = 8
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def in_workers(jobs: Iterable[Callable[[], T]], sound_s: float) -> Generator[T, None, None]:
    """Each job's result or error, in order. Only a few are under way at once.

    sound_s: what they hold, summed over the pairs. A process that is itself a worker does them alone.
    """
    n_workers = min(int(sound_s / WORKER_S), MOST_WORKERS)
    if n_workers > 1 and multiprocessing.current_process().name == "MainProcess":
        from joblib.externals import loky

        if (n_workers := min(n_workers, loky.cpu_count())) > 1:
            with loky.ProcessPoolExecutor(
                n_workers, initializer=_begin, initargs=(os.getpid(),), env=ONE_THREAD
            ) as pool:
                ahead = deque[Future[T]]()
                for job in jobs:
                    ahead.append(pool.submit(job))
                    if len(ahead) > 2 * n_workers:
                        yield ahead.popleft().result()
                yield from (future.result() for future in ahead)
            return
    yield from (job() for job in jobs)


def _begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    end_with(parent)


@cache
def end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise work on, and then idle."""
    import psutil

    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    if parent != os.getpid():
        threading.Thread(target=watch, daemon=True).start()
