"""What `align`, `turns` and `separate` do, for Python: from files or from arrays."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from fusion import methods
from fusion.files import meeting_outputs
from fusion.files.devices import Devices, Sounds, listed, open_devices, recording_of
from fusion.files.given import File
from fusion.files.meeting import spans_in
from fusion.files.offline import steps_for
from fusion.files.recording import Recording
from fusion.files.sources import Progress
from fusion.model.model import Model
from fusion.site.folder import Site
from fusion.site.output_settings import ZoneSettings
from fusion.site.seats import evidence_of, seated_turns, tracked
from fusion.site.turns import Turn, joined, rttm, talker_name
from fusion.tracking.sources import MOST_TALKERS
from node.features.step import RATE, STEP_S, Step, step_time
from node.support.arrays import Floats
from node.support.errors import RoomprintError

__all__ = ["Aligned", "Separated", "align", "separate", "turns"]

TRACKER_LATE_S = 0.2  # a tracker reports a voice this late, and the first word must not be cut


@dataclass(frozen=True)
class Aligned:
    """One recording's clock. Times are in seconds on the first recording's.

    start_s: when its first sample happens. drift_ppm: positive if it takes more samples than the first.
    jumps: when it leaps against the first, and by how long. A block that it lost is a negative leap.
    """

    file: str
    start_s: float
    drift_ppm: float
    jumps: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Separated:
    """files: each talker's speech, by the id that their turns have."""

    turns: tuple[Turn, ...]
    files: dict[int, Path]


def _unwatched(stage: str, share: float | None) -> None:
    pass


def align(
    sounds: Sounds,
    output: File | None = None,
    *,
    rate: float | None = None,
    channels: Sequence[int] = (),
    progress: Progress | None = None,
) -> tuple[Aligned, ...]:
    """Find each recorder's start and drift from the sound.

    sounds: a file or an array (n_samples, n_channels) from each recorder. rate: of any arrays, in Hz.
    output: a WAV file for all of their channels, at 16 kHz and on the first one's clock.
    channels: those to use of each, counted from 1.
    progress: called with the stage's name and the share of it that is done.
    """
    if len(listed(sounds)) < 2:
        raise RoomprintError("there is nothing to align. Give the files of two or more recorders.")
    if output is not None:
        meeting_outputs.check_aligned(Path(output), _files(sounds))
    devices = open_devices(sounds, rate, channels, progress or _unwatched)
    if output is not None:
        meeting_outputs.write_aligned(Path(output), devices, progress or _unwatched)
    return tuple(
        Aligned(device.name, clock.time_s(0), clock.drift_ppm, tuple(clock.jumps_s))
        for device, clock in zip(devices.each, devices.clocks, strict=True)
    )


def turns(
    sounds: Sounds,
    *,
    model: Model | None = None,
    talkers: int | None = None,
    rate: float | None = None,
    channels: Sequence[int] = (),
    method: methods.TrackerChoice | None = None,
    smooth: bool = False,
    lag_s: float = 0.0,
    site: File | None = None,
    progress: Progress | None = None,
) -> tuple[Turn, ...]:
    """Who spoke when, in seconds on the first recording's clock. See `align` for the common arguments.

    model: gives each turn a position. `sounds` is then a file per node, or as for `track`.
    talkers: how many people spoke, if that is known.
    method, smooth, lag_s: as for `track`. site: gives each turn its zone. These need a model.
    """
    _check_count(talkers)
    if model is not None:
        zones = Site(Path(site)).require().settings().zones if site else ()
        recording = recording_of(model.wiring, sounds, rate, channels)
        return _tracked_turns(model, recording, talkers, progress or _unwatched, method, smooth, lag_s, zones)
    if method or lag_s or site:
        raise RoomprintError("a method, a lag and a site are for following positions. Give a model too.")
    return _clustered_turns(open_devices(sounds, rate, channels, progress or _unwatched), talkers, progress)


def recorded_turns(
    model: Model,
    path: Path,
    *,
    talkers: int | None = None,
    method: str | None = None,
    smooth: bool = False,
    lag_s: float = 0.0,
    site: Path | None = None,
) -> tuple[list[Turn], float]:
    """The turns of a centre's recording, in Unix time, and when its first position starts."""
    from fusion.centre.replay import positions, site_of

    _check_count(talkers)
    home = Site(site).require() if site else site_of(path)
    ticks = positions(path, model, method)
    ticks = chain([first := next(ticks)], ticks)
    if smooth or lag_s:
        steps = tracked(
            model, ((tick.time, tick.steps) for tick in ticks), method, smooth=smooth, lag_s=lag_s
        )
    else:
        steps = ((tick.fields(), evidence_of(model, tick.steps)) for tick in ticks)
    return seated_turns(
        steps, model.columns, home.settings().zones if home else (), talkers
    ), first.time - STEP_S / 2


def separate(
    sounds: Sounds,
    folder: File,
    *,
    model: Model | None = None,
    talkers: int | None = None,
    file_id: str | None = None,
    rate: float | None = None,
    channels: Sequence[int] = (),
    progress: Progress | None = None,
) -> Separated:
    """Write turns.rttm, and a WAV file of each talker's speech. The arguments are as for `turns`.

    file_id: the recording's name in the RTTM. By default it is the first file's stem.
    """
    _check_count(talkers)
    progress, files = progress or _unwatched, _files(sounds)
    meeting_outputs.check_separated(Path(folder), files)
    blocks: Iterable[Floats]
    if model is None:
        devices = open_devices(sounds, rate, channels, progress)
        found, n_samples = _clustered_turns(devices, talkers, progress), devices.n_samples
        blocks = (block[:, devices.microphones.channels] for block in devices.blocks())
    else:
        recording = recording_of(model.wiring, sounds, rate, channels).aligned(tolerance_s=0)
        n_samples = round(next(iter(recording.parts.values())).duration_s() * RATE)
        early = (
            replace(turn, start=max(turn.start - TRACKER_LATE_S, 0), end=min(turn.end, n_samples / RATE))
            for turn in _tracked_turns(model, recording, talkers, progress)
        )
        found, blocks = (
            tuple(joined(one for one in early if one.start < one.end)),
            recording.blocks(model.wiring),
        )
    names = {turn.id: f"{talker_name(turn.id)}.wav" for turn in found}
    pieces = [(turn.id, round(turn.start * RATE), min(round(turn.end * RATE), n_samples)) for turn in found]
    lines = rttm(found, file_id or default_file_id(files))
    meeting_outputs.write_separated(Path(folder), files, names, lines, blocks, n_samples, pieces, progress)
    return Separated(found, {talker: Path(folder) / name for talker, name in sorted(names.items())})


def default_file_id(files: Sequence[File]) -> str:
    return Path(files[0]).resolve().stem if files else "meeting"


def _files(sounds: Sounds) -> list[File]:
    parts = (part for one in listed(sounds) for part in (one if isinstance(one, list | tuple) else [one]))
    return [part for part in parts if isinstance(part, str | os.PathLike)]


def _check_count(talkers: int | None) -> None:
    if talkers is not None and not 1 <= talkers <= MOST_TALKERS:
        raise RoomprintError(f"the number of talkers must be from 1 to {MOST_TALKERS}, not {talkers}.")


def _clustered_turns(devices: Devices, count: int | None, progress: Progress | None) -> tuple[Turn, ...]:
    return tuple(Turn(*span, {}, None) for span in spans_in(devices, count, progress or _unwatched))


def _tracked_turns(
    model: Model,
    recording: Recording,
    count: int | None,
    progress: Progress,
    method: methods.TrackerChoice | None = None,
    smooth: bool = False,
    lag_s: float = 0.0,
    zones: Sequence[ZoneSettings] = (),
) -> tuple[Turn, ...]:
    recording = recording.aligned()

    def timed() -> Iterable[tuple[float, Mapping[str, Step]]]:
        heard = steps_for(model, recording.blocks(model.wiring), method, recording.seconds)
        for k, steps in enumerate(heard):
            if k % 32 == 0:
                progress("Following the talkers", min(step_time(k) / recording.seconds, 1))
            yield step_time(k), steps

    return tuple(
        seated_turns(tracked(model, timed(), method, smooth=smooth, lag_s=lag_s), model.columns, zones, count)
    )
