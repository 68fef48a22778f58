"""What the evidence network reads from a pair's spectra. No cue depends on the gain, or on which microphone
is the first."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from node.features.network.spectra import LONG_FRAME, SHORT_FREQUENCIES
from node.features.network.voice_levels import FINE, FLOOR_STEPS, N_BANDS, N_FINE
from node.features.step import HOPS_PER_STEP, RATE
from node.support.arrays import Floats
from trainers.export import Memory

FREQUENCIES = SHORT_FREQUENCIES[1:-1]  # the outer two bins serve only as neighbours
N_BINS, N_BIN_CUES = len(FREQUENCIES), 7 * HOPS_PER_STEP + 4
N_ONSET_CUES = 5 * HOPS_PER_STEP + 3  # the first cues of a bin, which are the same from any direction
FAST_KEEP, MEDIUM_KEEP, SLOW_KEEP = 0.5, 0.9, 0.975  # per step. The last is 1.3 s
MAX_RISE = float(np.exp(9))  # in power: beyond this, a rise or fall says nothing more
TINY = 1e-20

N_PITCHES, N_REGISTERS, N_QUARTERS = 96, 12, 4
STEADY_LAGS = (0, 1, 2, 4)  # steps: a note keeps its harmonics, and a voice does not
N_VOICE_CUES = N_FINE + 2 * N_BANDS + N_REGISTERS + N_QUARTERS * len(STEADY_LAGS)


class Cues(NamedTuple):
    bins: Tensor  # (n_pairs, N_BIN_CUES, n_steps, N_BINS): signs that a bin holds direct sound
    phases: Tensor  # (n_pairs, 2, HOPS_PER_STEP, n_steps, N_BINS): the cross-spectrum at unit size
    slow: Tensor  # (n_pairs, 2, n_steps, N_BINS): its slow mean. The 2 is real and imaginary
    voice: Tensor  # (n_pairs, n_steps, N_VOICE_CUES): signs that the sound is speech


def _combs() -> Floats:
    """A cosine per pitch from 65 to 700 Hz, which peaks at its first dozen harmonics. (N_FINE, N_PITCHES)."""
    harmonic = (
        np.arange(FINE.start, FINE.stop)[:, None] * RATE / LONG_FRAME / np.geomspace(65, 700, N_PITCHES)
    )
    taper = np.clip(2 * harmonic - 0.5, 0, 1) * np.clip(1 - harmonic / 14, 0, 1)
    combs = taper * np.cos(2 * np.pi * harmonic)
    combs -= taper * combs.sum(axis=0) / taper.sum(axis=0)
    return np.asarray(combs / np.linalg.norm(combs, axis=0))


def _detail() -> Floats:
    """Takes the outline, which the bands tell, off the fine bins. (N_FINE, N_FINE)."""
    near = np.exp(-0.5 * ((np.arange(N_FINE)[:, None] - np.arange(N_FINE)) / 6) ** 2)
    return np.asarray(np.eye(N_FINE) - np.where(near > 1e-9, near, 0) / near.sum(axis=0))


# The factors, here and below, bring each cue to about unit size.
_DETAIL, _COMBS, _QUARTERS, _PITCH = (
    torch.tensor(values, dtype=torch.float32)
    for values in (
        0.7 * _detail(),
        0.25 * _combs(),
        np.eye(N_QUARTERS).repeat(N_FINE // N_QUARTERS, axis=0) * N_QUARTERS / N_FINE / 0.7,
        np.log(FREQUENCIES / 2000),
    )
)


def cues_of(short: Tensor, levels: Tensor, memory: Memory) -> Cues:
    """short, levels: as `short_spectra` and `VoiceLevels` give them."""
    parts = short.reshape(-1, 2).T.reshape(2, short.shape[0], 2, HOPS_PER_STEP, -1, N_BINS + 2)
    (real1, real2), (imag1, imag2) = (part.unbind(dim=1) for part in parts.unbind())
    first, second = real1 * real1 + imag1 * imag1, real2 * real2 + imag2 * imag2
    difference, power = (first - second).abs(), (first + second + TINY)[..., 1:-1]
    # A channel that is a copy of the other has no phase.
    scale = (difference / (difference + 1e-36)) / (first.sqrt() * second.sqrt() + TINY)
    real, imag = (real1 * real2 + imag1 * imag2) * scale, (real1 * imag2 - imag1 * real2) * scale
    # One plane wave turns the phase alike from each bin to the next, and gives both microphones one level.
    real_turn = real[..., 1:] * real[..., :-1] + imag[..., 1:] * imag[..., :-1]
    imag_turn = imag[..., 1:] * real[..., :-1] - real[..., 1:] * imag[..., :-1]
    straight = real_turn[..., 1:] * real_turn[..., :-1] + imag_turn[..., 1:] * imag_turn[..., :-1]
    real, imag = real[..., 1:-1], imag[..., 1:-1]
    phases = torch.stack([real, imag], dim=1)
    slow = memory.averaged(phases.mean(dim=2), SLOW_KEEP)
    slow_real, slow_imag = (2 * slow).split(1, dim=1)
    cues = [
        _rises(power, memory),
        3 * difference[..., 1:-1] / power - 1,
        straight,
        real * _frame_before(real, memory) + imag * _frame_before(imag, memory),
        real * slow_real + imag * slow_imag,
        real,
        _PITCH + 0 * slow_real,
    ]
    return Cues(torch.cat(cues, dim=1), phases, slow, _voice_cues(levels, memory))


def _frame_before(frames: Tensor, memory: Memory) -> Tensor:
    return torch.cat([memory.extended(frames[:, -1:])[:, :, :-1], frames[:, :-1]], dim=1)


def _rises(power: Tensor, memory: Memory) -> Tensor:
    """Of each frame over the one before and the last steps. Then of the step over the last 0.3 s, its floor,
    and the other bins."""
    level = power.mean(dim=1, keepdim=True)
    fast, medium = memory.averaged(level, FAST_KEEP), memory.averaged(level, MEDIUM_KEEP)
    fast_before, medium_before = (memory.extended(torch.cat([fast, medium], dim=1))[:, :, :-1] + TINY).split(
        1, dim=1
    )
    # A state starts at zero, so the floor is found as the greatest reciprocal, over ever longer spans.
    inverse = memory.extended(1 / level, FLOOR_STEPS - 1)
    for span in 2 ** np.arange(int(np.log2(FLOOR_STEPS))):
        inverse = torch.maximum(inverse[:, :, int(span) :], inverse[:, :, : -int(span)])
    rises = [
        power / (_frame_before(power, memory) + TINY),
        power / fast_before,
        level / medium_before,
        level * inverse,
        level / medium.mean(dim=3, keepdim=True),
    ]
    return 0.5 * torch.cat(rises, dim=1).clamp(1 / MAX_RISE, MAX_RISE).log()


def _voice_cues(levels: Tensor, memory: Memory) -> Tensor:
    fine, bands = levels.split([N_FINE, 2 * N_BANDS], dim=2)
    detail, harmonic = fine @ _DETAIL, torch.max_pool1d(fine @ _COMBS, N_PITCHES // N_REGISTERS)
    longest = STEADY_LAGS[-1]
    details = memory.extended(detail, longest)
    steady = [(detail * details[:, longest - lag : -lag or None]) @ _QUARTERS for lag in STEADY_LAGS]
    return torch.cat([detail, 0.4 * bands - 1, harmonic, *steady], dim=2)
