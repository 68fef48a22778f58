"""How alike a pair's two channels are. It shows wrong wiring, wherever the talker is."""

import numpy as np

from node.features.step import STEP_SAMPLES
from node.support.arrays import Floats

LEVELS = 127  # to each side of zero, so that a signed byte holds it exactly
MOST = 0.3  # in size. A finer value would show how much bass each sound of a word has
BLOCK_SAMPLES = 32  # their sum keeps what is under about 250 Hz
COPY_RESIDUE = 2e-3  # echoes leave far more of one channel unexplained by the other
_TINY = 1e-60


def likeness(samples: Floats) -> Floats:
    """2·Σab / (Σa² + Σb²) of the channels' bass in each step. samples: (n_steps · STEP_SAMPLES, 2).

    Bass reaches both microphones nearly in phase, so this is MOST for a sound pair, negative if one
    microphone is inverted, and near zero if one is dead. It is 1 only if one channel is a copy of the other.
    """
    channels = np.ascontiguousarray(samples.T).reshape(2, -1, STEP_SAMPLES)
    bass = channels.reshape(2, -1, STEP_SAMPLES // BLOCK_SAMPLES, BLOCK_SAMPLES).sum(axis=-1)
    first, second, shared = _products(bass - bass.mean(axis=-1, keepdims=True))
    codes = np.rint(LEVELS * np.clip(2 * shared / (first + second + _TINY), -MOST, MOST))
    first, second, shared = _products(channels[..., 1:] - channels[..., :-1])
    codes[shared * shared > (1 - COPY_RESIDUE) * first * second] = LEVELS
    return np.asarray(codes / LEVELS, np.float32)


def _products(channels: Floats) -> tuple[Floats, Floats, Floats]:
    """Σa², Σb² and Σab, in double precision so that their products do not underflow."""
    first, second = np.vecdot(channels, channels).astype(float)
    return first, second, np.vecdot(*channels).astype(float)
