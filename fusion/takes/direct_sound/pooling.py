"""A take's two views of the delay as one: that of its sums, and the sum of its steps' placing curves."""

import numpy as np

from fusion.core.delay_curves import CELLS_M
from node.support.arrays import Floats

# Both views hear the same echoes, and so do neighbouring steps. Tuned in furnished rooms.
SUMS_WEIGHT = 0.45
STEPS_NATS, STEPS_FULL_NATS = 11.0, 160.0  # what the steps' peak is scaled to, once it is this high
STRAY = 0.005  # the share of takes whose direct sound a pair has lost
SPAN_M = 0.2  # over which a delay is spread that could be any


def pooled_evidence(steps: Floats, sums: Floats | None = None) -> Floats:
    """Each is (n_takes, n_pairs, N_DELAYS), as is the result: nats against a delay that could be any."""
    heights = steps.max(axis=-1, keepdims=True) - np.median(steps, axis=-1, keepdims=True)
    scales = STEPS_NATS / np.maximum(heights, STEPS_FULL_NATS)
    sums = np.zeros_like(steps) if sums is None else sums
    logs = sums * np.where(heights > 0, SUMS_WEIGHT, 1) + scales * steps
    odds = np.exp(logs - logs.max(axis=-1, keepdims=True))
    curves = np.log(STRAY + (1 - STRAY) * SPAN_M * odds / (odds @ CELLS_M)[..., None])
    return np.asarray(curves * logs.any(axis=-1, keepdims=True), np.float32)
