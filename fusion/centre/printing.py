"""Positions on standard output."""

import os
from datetime import datetime

import msgspec

from fusion.centre.spool import Spool
from fusion.centre.tick import Tick

BACKLOG = 64  # two seconds


def line_of(tick: Tick, as_json: bool) -> str:
    if as_json or tick.estimate is None:
        return msgspec.json.encode(tick.fields()).decode()
    estimate = tick.estimate
    position = "  ".join(
        f"{name} {value:6.2f}" for name, value in zip(tick.columns, estimate.position, strict=True)
    )
    flags = ["speech" if estimate.active else "pause "]
    flags += ["outside"] * bool(estimate.outside) + ["overlap"] * bool(estimate.overlap)
    clock = datetime.fromtimestamp(tick.time).time().isoformat("milliseconds")
    return f"{clock}  {position}  ± {estimate.radius95:.2f}  {' '.join(flags)}  {', '.join(tick.nodes)}"


class Printer:
    """A reader that stalls loses lines, and never delays tracking.

    closed: the reader has gone, as `head` does.
    """

    def __init__(self, as_json: bool, descriptor: int = 1) -> None:
        self.closed = False
        self._as_json, self._descriptor = as_json, descriptor
        self._spool = Spool(self._write, BACKLOG)

    def print(self, tick: Tick) -> bool:
        """False if the line was dropped."""
        return self._spool.put(f"{line_of(tick, self._as_json)}\n".encode())

    def close(self) -> None:
        self._spool.close()

    def _write(self, line: bytes) -> None:
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except BrokenPipeError:
            self.closed = True
        except OSError:
            pass  # a full disk behind stdout may empty again, and the other outputs go on meanwhile
