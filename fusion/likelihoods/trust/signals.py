"""Faults that show in a pair's own sound, wherever the talker is.

Below a quarter of a wavelength across the pair, any sound reaches both microphones nearly in phase.
"""

import numpy as np

from fusion.core.geometry import SPEED_OF_SOUND
from node.features.evidence import RANGE_DIFFERENCES_M
from node.features.step import FREQUENCIES
from node.support.arrays import Bools, Complexes, Floats

LOW_HZ = (250.0, 600.0)  # the band in which a pair is coherent ends between these
LEAST_WEIGHT = 4.0  # Σ w in that band before it is judged
INCOHERENT, OPPOSED, IDENTICAL = 0.25, -0.4, 0.997  # of the mean phase
LEAST_LIKENESS = 0.1  # in size. Unrelated sounds of equal level give twice as much
OPPOSED_LIKENESS = -0.17  # a node sends no less than -0.3
COPIED_SHARE = 0.9  # of the steps
TOP_BINS = slice(-44, None)  # above 5.6 kHz, where speech is weak and a click is not
CLICK_COHERENCE, CLICK_LEAD = 0.4, 0.15  # at no delay, and over the coherence at the talker's delay
CLICK_WEIGHT = 10.0  # Σ w that counts as incoherent, so that one onset decides nothing


def faults_in_sums(cross: Complexes, weight: Floats, widths_m: Floats) -> dict[int, str]:
    """The kind of fault of each pair that has one. cross, weight: (n_pairs, N_BINS), a take's sums."""
    low = np.clip(SPEED_OF_SOUND / (4 * widths_m + 1e-9), *LOW_HZ)[:, None] >= FREQUENCIES
    heard = (weight * low).sum(axis=1)
    return _named(
        heard > LEAST_WEIGHT,
        mono=cross.real.sum(axis=1) > IDENTICAL * weight.sum(axis=1),
        inverted=(cross.real * low).sum(axis=1) < OPPOSED * heard,
        incoherent=(np.abs(cross) * low).sum(axis=1) < INCOHERENT * heard,
    )


def faults_in_likeness(likeness: Floats, judged: Bools) -> dict[int, str]:
    """The same from steps of speech. likeness: (n_steps, n_pairs), NaN where it is unknown."""
    known = np.isfinite(likeness)
    likeness, counts = np.where(known, likeness, 0), known.sum(axis=0)
    return _named(
        judged & (2 * counts > len(likeness)),
        mono=(likeness == 1).sum(axis=0) > COPIED_SHARE * counts,
        inverted=likeness.sum(axis=0) < OPPOSED_LIKENESS * counts,
        incoherent=np.abs(likeness).sum(axis=0) < LEAST_LIKENESS * counts,
    )


def has_clicks(cross: Complexes, weight: Floats, evidence: Floats) -> Bools:
    """Whether the sums point to no delay at all, while the evidence finds a talker at another one.

    A power supply's clicks reach both channels at once, and the sums take them for onsets of speech.
    cross, weight: (..., n_pairs, N_BINS). evidence: (..., n_pairs, N_DELAYS), summed over the same steps.
    """
    top = cross[..., TOP_BINS] / (weight[..., TOP_BINS].sum(axis=-1, keepdims=True) + CLICK_WEIGHT)
    delays_s = RANGE_DIFFERENCES_M[evidence.argmax(axis=-1), None] / SPEED_OF_SOUND
    steered = (top * np.exp(2j * np.pi * FREQUENCIES[TOP_BINS] * delays_s)).real.sum(axis=-1)
    coherent = (unsteered := top.real.sum(axis=-1)) > CLICK_COHERENCE
    # Some delays have the phase of none up there. But where one pair has clicks, others usually have too.
    return np.asarray(coherent & (coherent & (unsteered > steered + CLICK_LEAD)).any(axis=-1, keepdims=True))


def _named(judged: Bools, **found: Bools) -> dict[int, str]:
    return {m: kind for kind, has in found.items() for m in np.flatnonzero(has & judged).tolist()}
