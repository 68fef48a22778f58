"""Whether a node's audio is fit for locating, and what to do if it is not.

A node sends only numbers and fault codes. The words are looked up where they are shown.
"""

from collections import deque
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from node.audio.source import Block
from node.features.shapes import MOST_MICROPHONES
from node.features.step import RATE, SILENCE_DB
from node.support.arrays import Floats

WINDOW_S = 3  # faults are judged on this much audio, so they clear that soon after a repair
DEAD_DB = -110.0  # under one bit of 16, and under the self-noise of any microphone
DEAD_GAP_DB = 25.0  # microphones a hand apart hear the same room, and a wall between them is worth less
CLIPPED = 0.98  # of full scale: resampling ripples a flat top
CLIPPED_SHARE = 1e-3  # a door slam stays under this
DUPLICATE_RESIDUE = 2e-3  # echoes leave far more of one channel unexplained by the other
RATE_SPAN_S = 0.5
RATE_SPANS = 7  # their median is judged, so that a stall or a loss in one or two means nothing
WRONG_RATE = 0.04  # half the step from 44.1 to 48 kHz; a crystal is off by a hundredth of that

Fault = Literal[
    "no-audio",
    "silent",
    "dead-first",
    "dead-second",
    "dead",
    "duplicated",
    "clipping",
    "overflowing",
    "wrong-rate",
]
Severity = Literal["error", "warning"]
_Level = Annotated[float, msgspec.Meta(ge=SILENCE_DB, le=100)]
_Count = Annotated[int, msgspec.Meta(ge=0)]


class Health(msgspec.Struct, frozen=True, omit_defaults=True):
    """levels_db: each microphone's RMS over the last second, relative to full scale.
    overflows, reopenings: how often the sound card lost audio, and was lost, since the node started.
    """

    levels_db: Annotated[tuple[_Level, ...], msgspec.Meta(min_length=2, max_length=MOST_MICROPHONES)] = (
        SILENCE_DB,
        SILENCE_DB,
    )
    faults: Annotated[tuple[Fault, ...], msgspec.Meta(max_length=8)] = ()
    overflows: _Count = 0
    reopenings: _Count = 0


class Finding(msgspec.Struct, frozen=True):
    """An error spoils positions; a warning makes them worse."""

    code: str
    severity: Severity
    problem: str
    remedy: str


def _dead(code: Fault, which: str) -> Finding:
    return Finding(
        code,
        "error",
        f"The {which} channel is dead.",
        "Check that microphone's plug, and its level in `alsamixer` if the card has a mixer. Of two I²S "
        "microphones, one must be strapped left and one right. Many USB adapters have a mono input: "
        "use a stereo one. On a larger card, name the right inputs with `--channels`.",
    )


_FINDINGS = {
    finding.code: finding
    for finding in (
        Finding(
            "no-audio",
            "error",
            "No audio comes from the sound card.",
            "Plug it in: the node reopens it by itself. `roomprint devices` lists the cards that it can see.",
        ),
        Finding(
            "silent",
            "error",
            "All channels are silent.",
            "Unmute the capture and raise its level in `alsamixer` (F6 picks the card, F4 shows capture). "
            "I²S microphones, as on the voice HAT, have no mixer: check their wiring and overlay.",
        ),
        _dead("dead-first", "first"),
        _dead("dead-second", "second"),
        _dead("dead", "quietest"),
        Finding(
            "duplicated",
            "error",
            "Two channels carry the same signal: this is one microphone posing as two.",
            "Use a card with a true stereo input, or switch off its mono mix or beamforming.",
        ),
        Finding(
            "clipping",
            "warning",
            "The audio is clipping.",
            "Lower the capture level in `alsamixer`, equally on all channels. If the card has no mixer, "
            "move the microphones away from the loud sound.",
        ),
        Finding(
            "overflowing",
            "warning",
            "The sound card is losing audio because the node reads it too late.",
            "Stop other busy programs, check the power supply, and plug the card in without a hub.",
        ),
        Finding(
            "wrong-rate",
            "error",
            "The sound card delivers another sample rate than it claims, which distorts every delay.",
            "Stop other programs that use the card, and check that its driver or overlay is for this board. "
            "If it has a rate switch or an external clock, set that to 48 kHz.",
        ),
    )
}


def findings(health: Health) -> list[Finding]:
    return [_FINDINGS[fault] for fault in health.faults]


class _Second(NamedTuple):
    """power: (n_channels,), without any DC offset.

    products: (n_channels, n_channels), of the channels' slopes.
    """

    power: Floats
    products: Floats
    clipped_share: float


def _measure(samples: Floats) -> _Second:
    channels = samples.T.astype(float, order="C")
    # Slopes, because hum and rumble are alike at both microphones of a healthy pair too.
    slopes = np.diff(channels)
    clipped = np.count_nonzero(np.abs(channels) >= CLIPPED, axis=1).max()
    return _Second(channels.var(axis=1), slopes @ slopes.T, clipped / len(samples))


def _decibels(power: Floats) -> Floats:
    return np.asarray(np.clip(10 * np.log10(power + 1e-30), SILENCE_DB, 100))


def _channel_faults(seconds: list[_Second]) -> list[Fault]:
    levels_db = _decibels(np.mean([one.power for one in seconds], axis=0))
    if levels_db.max() < DEAD_DB:
        return ["silent"]
    faults: list[Fault] = []
    products = np.sum([one.products for one in seconds], axis=0)
    own = np.outer(products.diagonal(), products.diagonal())
    if levels_db.min() < max(DEAD_DB, levels_db.max() - DEAD_GAP_DB):
        faults.append("dead" if len(levels_db) > 2 else "dead-second" if levels_db.argmin() else "dead-first")
    elif np.triu(products**2 > (1 - DUPLICATE_RESIDUE) * own, 1).any():
        faults.append("duplicated")
    if np.mean([one.clipped_share for one in seconds]) > CLIPPED_SHARE:
        faults.append("clipping")
    return faults


class HealthMeter:
    """Watches a node's samples. It holds them until the next report, so ask about once a second."""

    def __init__(self) -> None:
        self._held: list[Floats] = []
        self._seconds: deque[_Second] = deque(maxlen=WINDOW_S)
        self._overflows: deque[int] = deque(maxlen=WINDOW_S + 1)
        self._heard = False
        self._speeds: deque[float] = deque(maxlen=RATE_SPANS)
        self._span_start: float | None = None
        self._span_samples = 0

    def time(self, block: Block) -> None:
        """Counts the source's samples against the clock. It needs them all, before any are slipped."""
        if self._span_start is None:
            self._span_start = block.time
        if (elapsed_s := block.time - self._span_start) >= RATE_SPAN_S:
            self._speeds.append(self._span_samples / RATE / elapsed_s)
            self._span_start, self._span_samples = block.time, 0
        self._span_samples += len(block.samples)

    def push(self, samples: Floats) -> None:
        """samples: (n_samples, n_channels) at 16 kHz."""
        self._heard |= len(samples) > 0
        self._held.append(samples)

    def report(self, *, overflows: int = 0, reopenings: int = 0) -> Health:
        """The counts are the audio source's totals."""
        heard, self._heard = self._heard, False
        self._overflows.append(overflows)
        if not heard:
            self._seconds.clear()
            return Health(faults=("no-audio",), overflows=overflows, reopenings=reopenings)
        held = np.concatenate(self._held)
        whole = len(held) // RATE * RATE
        self._seconds.extend(map(_measure, held[:whole].reshape(-1, RATE, held.shape[1])[-WINDOW_S:]))
        self._held, seconds = [held[whole:].copy()], list(self._seconds)
        faults = _channel_faults(seconds) if seconds else []
        if overflows > self._overflows[0]:
            faults.append("overflowing")
        elif len(self._speeds) > RATE_SPANS / 2 and abs(np.median(self._speeds) - 1) > WRONG_RATE:
            faults.append("wrong-rate")
        levels_db = _decibels((seconds[-1] if seconds else _measure(held)).power)
        return Health(tuple(levels_db.round(1).tolist()), tuple(faults), overflows, reopenings)
