"""Training in a process of its own, so that the centre goes on tracking meanwhile."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

from fusion.model import Model
from fusion.model_file import model_bytes, model_from_bytes
from fusion.take_file import TakeStore
from node.errors import RoomprintError


async def train_apart(takes: Path, pair_width: float | None = None) -> Model:
    """A model of all the takes in a folder. Cancelling ends the process."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, takes, str(pair_width or 0)),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        content, complaints = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        last_line = complaints.decode(errors="replace").strip().rpartition("\n")[2]
        raise RoomprintError(
            last_line or "training was killed, perhaps for lack of memory. The takes are safe."
        )
    return await asyncio.to_thread(model_from_bytes, content, "the new model")


def _main(takes: str, pair_width: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    from fusion.training import train

    store = TakeStore(Path(takes))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            model = train(store, store.columns, pair_width=float(pair_width) or None)
    except RoomprintError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(model_bytes(model))


if __name__ == "__main__":
    _main(*sys.argv[1:])
