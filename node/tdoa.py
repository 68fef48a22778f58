"""The time difference of arrival at a pair, to a fraction of a sample."""

import numpy as np

from node.arrays import Complexes, Floats
from node.step import FREQUENCIES, MAX_TDOA_S, RATE

UPSAMPLING = 4  # with a parabola through the peak, this is as exact as a 16-fold interpolation
LAG_STEP_S = 1 / (UPSAMPLING * RATE)
_REACH = round(MAX_TDOA_S / LAG_STEP_S)
LAGS_S = np.arange(-_REACH, _REACH + 1) * LAG_STEP_S
_PHASES = 2 * np.pi * FREQUENCIES[:, None] * LAGS_S
STEERING = np.stack([np.cos(_PHASES), -np.sin(_PHASES)], axis=1).reshape(-1, len(LAGS_S)).astype(np.float32)


def correlation(cross: Complexes) -> Floats:
    """Σ_f Re(cross · e^{2πifτ}) at each τ of LAGS_S. cross: (..., N_BINS). Returns (..., n_lags)."""
    return np.asarray(np.ascontiguousarray(cross, np.complex64).view(np.float32) @ STEERING)


def strongest_delay(cross: Complexes, limit_s: float = MAX_TDOA_S) -> Floats:
    """The delay within ±limit_s at which the correlation peaks. cross: (n, N_BINS). Returns (n,), seconds."""
    values = correlation(cross)
    cut = max(1, _REACH - int(np.ceil(limit_s / LAG_STEP_S)))
    peak = values[:, cut:-cut].argmax(axis=1) + cut
    before, at, after = values[np.arange(len(values))[:, None], peak[:, None] + (-1, 0, 1)].T
    bend = before - 2 * at + after
    offset = np.clip(0.5 * (before - after) / np.minimum(bend, -1e-12), -0.5, 0.5)
    return np.where(at > 0, LAGS_S[peak] + offset * LAG_STEP_S, 0.0)
