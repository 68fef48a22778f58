"""A step's two curves over the delays, from what the network gives.

The evidence hedges with broad peaks, whose errors last from step to step. The errors of the onsets' plain
cross-correlation average away, so a walker is placed better by both. Only its peaks are kept: the whole of it
is the Fourier transform of a spectrum, and would carry that off the node.
"""

import numpy as np

from node.features.clutter import Clutter
from node.features.evidence import from_codes, to_codes
from node.features.network.network import EvidenceNetwork
from node.support.arrays import Floats

EVIDENCE_SHARE = 0.6  # in the placing curve
PEAK_NATS = 0.375  # what lies below is dropped from the correlation
DENIAL_NATS = 0.2  # of evidence against a delay, at which a peak there is taken for an echo or a click


class Curves:
    def __init__(self, n_pairs: int) -> None:
        self._network, self._clutter = EvidenceNetwork(n_pairs), Clutter(n_pairs)

    def push(self, samples: Floats, *, steady: bool = False) -> tuple[Floats, Floats, Floats]:
        """samples, steady: as for the network. In a take, a sound that is no voice may be the one to place.

        Returns the evidence and the placing curve as bytes would hold them, and the chance of speech.
        """
        evidence, correlation, speech, awake = self._network.push(samples, steady=steady)
        peaks = np.maximum(correlation - PEAK_NATS, 0) * np.clip(1 + evidence / DENIAL_NATS, 0, 1)
        curves = np.array([evidence, EVIDENCE_SHARE * evidence + peaks])
        if not steady:
            curves *= self._clutter.push(correlation, speech, awake)
        evidence, placing = from_codes(to_codes(curves))
        return evidence, placing, speech
