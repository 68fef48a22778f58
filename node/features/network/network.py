"""Runs the evidence network, which `trainers.evidence` defines. CREDITS.md names its training data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from node.features.evidence import N_DELAYS
from node.features.graph import Graph
from node.features.network.spectra import PAST_SAMPLES, long_power, short_frames, short_spectra
from node.features.network.voice_levels import VoiceLevels
from node.support.arrays import Bools, Floats, Ints

GRAPH_FILE = Path(__file__).with_name("evidence.onnx")
SPEECH_BIAS = -0.5  # on the log odds of speech: half the false alarms in music, for 1% of the speech


class Outputs(NamedTuple):
    """evidence, correlation: (n_pairs, n_steps, N_DELAYS), in nats. speech, awake: (n_pairs, n_steps)."""

    evidence: Floats
    correlation: Floats
    speech: Floats
    awake: Bools


class EvidenceNetwork:
    """It does not depend on the gain or, beyond rounding, on the other pairs or on how steps are chunked.

    While nothing stands out from the steady noise at a pair, the network sleeps through that pair's steps.
    """

    def __init__(self, n_pairs: int) -> None:
        self._graph, self._levels = Graph(GRAPH_FILE, n_pairs), VoiceLevels(n_pairs)
        self._past = np.zeros((n_pairs, 2, PAST_SAMPLES), np.float32)

    def push(self, samples: Floats, *, steady: bool = False) -> Outputs:
        """samples: (n_pairs, 2, n_samples), up to MOST_STEPS whole steps.

        steady: never sleep, so as to give evidence of steady sound.
        """
        signal = np.concatenate([self._past, samples], axis=2)
        self._past = signal[..., -PAST_SAMPLES:]
        (levels, awake), frames = self._levels.push(long_power(signal), steady), short_frames(signal)
        if awake.all():
            return Outputs(*self._hear(frames, levels, None), awake)
        evidence, correlation = np.zeros((2, *awake.shape, N_DELAYS), np.float32)
        counts, speech = awake.sum(axis=1), np.zeros(awake.shape, np.float32)
        for count in set(counts.tolist()) - {0}:
            pairs = np.flatnonzero(counts == count)
            at = pairs[:, None], np.nonzero(awake[pairs])[1].reshape(-1, count)
            own = frames[at[0], :, :, at[1]].transpose(0, 2, 3, 1, 4)
            evidence[at], correlation[at], speech[at] = self._hear(own, levels[at], pairs)
        return Outputs(evidence, correlation, speech, awake)

    def _hear(self, frames: Floats, levels: Floats, pairs: Ints | None) -> tuple[Floats, Floats, Floats]:
        evidence, correlation, odds = self._graph.push(short_spectra(frames), levels, streams=pairs)
        return evidence, correlation, 0.5 + 0.5 * np.tanh(0.5 * (odds + SPEECH_BIAS))
