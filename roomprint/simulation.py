"""What the commands `demo`, `simulate` and `sweep` show on a terminal."""

import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from rich import progress as bars
from rich.console import Console

from simnet.sweep.results import PLOTTED, Row, by_setting, column

LOGGED_SHARE = 0.25


class Watcher:
    """Progress on stderr: a bar on a terminal, and a plain line now and then in a log."""

    def __init__(self, bar: bars.Progress) -> None:
        self._bar = bar
        self._stage, self._logged = "", 0.0

    def progress(self, stage: str, done: float, total: float | None) -> None:
        share = min(done / total, 1) if total else 0.0
        if stage != self._stage:
            for old in self._bar.task_ids:
                self._bar.remove_task(old)
            self._bar.add_task(stage, total=total)
        self._bar.update(self._bar.task_ids[0], completed=done)
        if self._bar.disable and (stage != self._stage or share >= self._logged + LOGGED_SHARE):
            print(f"{stage}: {share:.0%}" if total else stage, file=sys.stderr, flush=True)
            self._logged = share
        self._stage = stage

    def announce(self, address: str) -> None:
        self._bar.live.stop()
        print(f"The dashboard is at {address}", file=sys.stderr, flush=True)
        if sys.stdin.isatty() and sys.stderr.isatty():
            print("Open it, then press Enter to start the walk.", file=sys.stderr, flush=True)
            sys.stdin.readline()
        self._bar.start()


@contextmanager
def watching() -> Iterator[Watcher]:
    """Within it, SIGTERM tidies up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    console = Console(stderr=True)
    with bars.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield Watcher(bar)


def print_summary(summary: Mapping[str, object], folder: Path, *, as_json: bool) -> None:
    files = {"plot": str(folder / "floor_plan.png"), "report": str(folder / "report.html")}
    if as_json:
        print(msgspec.json.encode({**summary, **files}).decode(), flush=True)
        return
    error = "{rmse_m:.3f} m RMS" if "rmse_m" in summary else "{rmse_deg:.1f}° RMS"
    if "line_rmse_m" in summary:
        error += " (line {line_rmse_m:.3f} m, sinusoid {sinusoid_rmse_m:.3f} m)"
    latency = "{latency_p50_ms:.1f} ms median, {latency_p99_ms:.1f} ms p99" if summary["steps"] else "none"
    lines = (
        f"Error       {error}, by {{method}}",
        f"Latency     {latency}" + (", in virtual time" if summary["virtual"] else ""),
        "Steps       {steps} published ({published:.1%})",
        "Nodes       {nodes} simulated, {nodes_per_step:.3g} used per step",
        "Floor plan  {plot}",
        "Report      {report}",
    )
    print("\n".join(lines).format(**summary, **files))


def print_means(rows: Sequence[Row], keys: Sequence[str]) -> None:
    """A sweep's finished runs: one line per setting, with the mean over its seeds."""
    measures = [name for name in PLOTTED if any(name in row for row in rows)]
    lines = [[*keys, "runs", *measures]]
    for setting, runs in by_setting(rows, keys).items():
        lines.append([*setting, str(len(runs)), *(f"{column(runs, name).mean():.4g}" for name in measures)])
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
