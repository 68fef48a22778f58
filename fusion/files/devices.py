"""Recorders that were started by hand: a file or an array from each, with any number of channels."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from fusion.files.given import File, Part, assigned, one_recording_for, part_of
from fusion.files.recording import SHORTEST_S, Audio, Recording
from fusion.files.sources import Progress
from fusion.meetings.alignment import aligned
from fusion.meetings.clock import SAME, Clock, retimed
from fusion.meetings.microphones import Microphones, microphones_in
from node.audio import files
from node.audio.tracks import Tracks
from node.features.shapes import Wiring
from node.features.step import RATE
from node.support.arrays import Floats
from node.support.errors import RoomprintError
from node.support.names import printable

log = logging.getLogger(__name__)

Sounds = File | Floats | Sequence[Part] | Mapping[str, Part]  # one from each recorder

MOST_CHANNELS = 32
UNUSED_S = 15.0  # more than this, outside the first file's time, is worth telling


@dataclass(frozen=True)
class Device:
    name: str
    part: Tracks | Audio
    n_channels: int

    def blocks(self) -> Iterator[Floats]:
        if isinstance(self.part, Audio):
            return files.streamed_array(self.part.samples, self.part.rate, self.name)
        blocks = files.streamed(self.part.paths[0], files.ANY_CHANNELS, files.BLOCK_SAMPLES)
        chosen = np.array(self.part.channels, int) - 1
        return files.finite((block[:, chosen] if len(chosen) else block for block in blocks), self.name, RATE)


@dataclass(frozen=True)
class Devices:
    """On the first one's clock, from its start to its end, which is `n_samples` at 16 kHz."""

    each: list[Device]
    clocks: list[Clock]
    microphones: Microphones
    n_samples: int

    def blocks(self, size: int = files.BLOCK_SAMPLES) -> Iterator[Floats]:
        """All of their channels, in order. A recorder that was not running gives zeros."""
        streams = [
            retimed(one.blocks(), clock, self.n_samples, size)
            for one, clock in zip(self.each, self.clocks, strict=True)
        ]
        return map(np.hstack, zip(*streams, strict=True))


def listed(sounds: Sounds) -> list[Part]:
    if isinstance(sounds, Mapping):
        return list(sounds.values())
    return [sounds] if isinstance(sounds, str | os.PathLike | np.ndarray) else list(sounds)


def recording_of(nodes: Wiring, sounds: Sounds, rate: float | None, channels: Sequence[int]) -> Recording:
    """With each recorder as one of a model's nodes, or one recorder as all of them."""
    sound = sounds if isinstance(sounds, Mapping) else assigned(nodes, listed(sounds), channels)
    return one_recording_for(nodes, sound, rate, channels)


def open_devices(sounds: Sounds, rate: float | None, channels: Sequence[int], progress: Progress) -> Devices:
    """Every header is checked before any audio is read. channels: those to use of each, from 1."""
    each = _devices(listed(sounds), rate, tuple(channels))
    microphones, lengths = list[Microphones](), list[int]()
    for device in each:
        progress("Reading the recordings", len(microphones) / len(each))
        lengths.append(0)
        microphones.append(microphones_in(_counted(device.blocks(), lengths), device.n_channels))
        if lengths[-1] < SHORTEST_S * RATE:
            raise RoomprintError(
                f"{device.name} lasts only {1000 * lengths[-1] / RATE:.0f} ms. Leave it out."
            )
        if not microphones[-1].groups:
            raise RoomprintError(f"{device.name} is silent. Leave it out, or record it again.")
    firsts = np.cumsum([0, *(device.n_channels for device in each[:-1])]).tolist()
    clocks = _clocks(each, progress) if len(each) > 1 else [SAME]
    for device, clock, length in zip(each[1:], clocks[1:], lengths[1:], strict=True):
        before_s, after_s = -clock.time_s(0), clock.time_s(length) - lengths[0] / RATE
        for seconds, when in (
            (before_s, "before the first file starts"),
            (after_s, "after the first file ends"),
        ):
            if seconds > UNUSED_S:
                log.warning("%s has %.0f s %s, which are not used.", device.name, seconds, when)
    return Devices(each, clocks, Microphones.joined(microphones, firsts), lengths[0])


def _counted(blocks: Iterator[Floats], lengths: list[int]) -> Iterator[Floats]:
    for block in blocks:
        lengths[-1] += len(block)
        yield block


def _devices(sounds: Sequence[Part], rate: float | None, channels: tuple[int, ...]) -> list[Device]:
    if not sounds:
        raise RoomprintError("there is no recording. Give a file from each recorder.")
    each: list[Device] = []
    for k, sound in enumerate(sounds):
        if isinstance(part := part_of(sound, rate, channels), Audio):
            each.append(Device(f"sounds[{k}]", part, int(np.prod(part.samples.shape[1:]))))
            files.streamed_array(part.samples, part.rate, each[-1].name)
            continue
        if len(part.paths) > 1:
            raise RoomprintError(f"one recorder has the files {part}. Without a model, give each by itself.")
        each.append(Device(printable(str(part)), part, part.channel_count()))
        if any(
            isinstance(one.part, Tracks) and Path.samefile(*one.part.paths, *part.paths) for one in each[:-1]
        ):
            raise RoomprintError(f"{each[-1].name} is given twice. Give each recorder's file once.")
    if (count := sum(device.n_channels for device in each)) > MOST_CHANNELS:
        raise RoomprintError(
            f"the recordings have {count} channels, and the most is {MOST_CHANNELS}. Leave some out "
            "or choose among them with --channels."
        )
    return each


def _clocks(each: Sequence[Device], progress: Progress) -> list[Clock]:
    (done := partial(progress, "Aligning the clocks"))(0)
    clocks = aligned([device.blocks for device in each], done).clocks
    apart = [device.name for device, clock in zip(each, clocks, strict=True) if not clock]
    if apart:
        others = [device.name for device in each if device.name not in apart]
        raise RoomprintError(
            f"{' and '.join(apart)} share{'s' * (len(apart) == 1)} no sound with {' or '.join(others)}. "
            "Give only recordings of one meeting, with half a minute of talk in common."
        )
    return [clock for clock in clocks if clock]
