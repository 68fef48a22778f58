"""Many recordings as takes, on all cores. Threads gain nothing here: they spend it on Python's lock."""

import os
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from fusion.core.orphans import end_with
from fusion.files.recording import Recording
from fusion.takes.take import Take
from node.features.shapes import pairs_in

WORKER_S = 100.0  # of one pair's sound: less does not repay a process's start
MOST_WORKERS = 8
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Label = Sequence[float] | None


def pieces_of(
    recordings: Sequence[Recording], labels: Sequence[Label] = (), *, allow_silent: bool = True
) -> Iterator[Iterator[Take]]:
    """Each recording's `pieces`, in order. A long one is left to this process, a piece at a time."""
    jobs = list(zip(recordings, labels or [None] * len(recordings), strict=True))
    if (n_workers := _n_workers([one for one in recordings if one.is_one_piece])) < 2:
        yield from (one.pieces(label, allow_silent=allow_silent) for one, label in jobs)
        return
    from joblib.externals.loky import ProcessPoolExecutor

    ahead = deque[Iterator[Take]]()
    with ProcessPoolExecutor(n_workers, initializer=_begin, initargs=(os.getpid(),), env=ONE_THREAD) as pool:
        for one, label in jobs:
            if one.is_one_piece:
                ahead.append(_awaited(pool.submit(one.take, label, allow_silent=allow_silent)))
            else:
                ahead.append(one.pieces(label, allow_silent=allow_silent))
            if len(ahead) > 2 * n_workers:
                yield ahead.popleft()
        yield from ahead


def _n_workers(recordings: Sequence[Recording]) -> int:
    work_s = sum(one.seconds * len(pairs_in(one.wiring(one.nodes))) for one in recordings)
    if (wanted := min(int(work_s / WORKER_S), len(recordings), MOST_WORKERS)) < 2:
        return 1
    import joblib

    return int(joblib.effective_n_jobs(min(wanted, joblib.cpu_count())))


def _begin(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    end_with(parent)


def _awaited(future: Future[Take]) -> Iterator[Take]:
    yield future.result()
