"""Masks pick the bins of each frame that hold a talker's direct sound, for the delay layers to steer.

`python -m trainers` remakes the weights. CREDITS.md, beside them, names the data.
"""

from pathlib import Path

import numpy as np

from node.features.evidence import N_DELAYS
from node.features.network.bin_cues import N_BINS, BinCues, Bins
from node.features.network.delays import N_BANDS, N_MASKS, DelayLayers
from node.features.network.layers import (
    WIDTH,
    Context,
    Convolution,
    Linear,
    Weights,
    read_weights,
    relu,
    sigmoid,
)
from node.features.network.voice_cues import VoiceCues, stands_out
from node.features.step import STEP_SAMPLES
from node.support.arrays import Floats

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
BATCH_STEPS = 16  # keeps the layers' values in the processor's cache
CAUTION = 0.5  # off the log odds of speech: half the false alarms in music, for 1% of the speech
WAKEFUL_STEPS = 16  # after a sound that stands out: half a second bridges the faint parts of speech
_SPREAD = np.eye(N_BANDS, dtype=np.float32).repeat(N_BINS // N_BANDS, axis=1)
_POOL = _SPREAD / _SPREAD.sum(axis=1, keepdims=True)


class Layers:
    """All that is learned."""

    def __init__(self, weights: Weights) -> None:
        self._first, self._third = Convolution(weights, "first"), Convolution(weights, "third")
        self._second = Convolution(weights, "second", lag=1, spacing=2)
        self._voice, self._bands = Linear(weights, "voice"), Linear(weights, "bands")
        self._speech, self._band_bias = Linear(weights, "speech"), Linear(weights, "band_bias")
        self._last, self._last_bias = weights["masks.weight"], weights["masks.bias"][:, None] - 1
        self._context, self._delays = Context(weights), DelayLayers(weights)

    def push(self, bins: Bins, voice: Floats) -> tuple[Floats, Floats]:
        """voice: (n_steps, n), cues to the kind of sound. Returns the evidence, and the chance of speech."""
        count = len(voice)
        values = relu(self._first.push(bins.cues))
        bands = self._bands((_POOL @ values.swapaxes(1, 2)).reshape(count, -1))
        context = self._context.push(relu(np.concatenate([self._voice(voice), bands], axis=1)))
        speech = sigmoid(self._speech(context)[:, 0] - CAUTION)
        # Digital silence has no phase, and nor has a channel that is a copy of the other.
        heard = np.logical_or.reduce(bins.phases.reshape(count, -1) != 0, axis=1)
        evidence = self._delays.push(self._masks(values, context), bins.phases, bins.slow, context)
        return evidence * heard[:, None], speech

    def _masks(self, values: Floats, context: Floats) -> Floats:
        """(n_steps, n_frames, N_MASKS, N_BINS)."""
        second = self._second.push(values)
        second += self._band_bias(context).reshape(-1, N_BANDS, WIDTH).swapaxes(1, 2) @ _SPREAD
        values += relu(second)
        values += relu(self._third.push(values))
        return sigmoid(self._last @ values + self._last_bias).reshape(len(values), -1, N_MASKS, N_BINS)


class EvidenceNetwork:
    """For one pair. It does not depend on the gain or, beyond rounding, on how the steps are chunked.

    While nothing stands out from the room's steady noise, it sleeps: only the voice cues are computed.
    """

    def __init__(self) -> None:
        self._bins, self._voice = BinCues(), VoiceCues()
        self._layers = Layers(read_weights(WEIGHTS_FILE))
        self._quiet_steps = 0

    def push(self, samples: Floats, *, steady: bool = False) -> tuple[Floats, Floats]:
        """samples: (n_samples, 2), whole steps. steady: never sleep, so as to give evidence of steady sound.

        Returns the evidence, (n_steps, N_DELAYS), and the probability of speech, (n_steps,).
        """
        voice, awake = self._voice.push(samples), []
        for k, heard in enumerate(stands_out(voice).tolist()):
            self._quiet_steps = 0 if heard or steady else self._quiet_steps + 1
            if self._quiet_steps < WAKEFUL_STEPS:
                awake.append(k)
        if len(awake) == len(voice):
            return self._layers.push(self._bins.push(samples), voice)
        evidence, speech = np.zeros((len(voice), N_DELAYS), np.float32), np.zeros(len(voice), np.float32)
        if awake:
            bins = self._bins.push(samples.reshape(-1, STEP_SAMPLES, 2)[awake].reshape(-1, 2))
            evidence[awake], speech[awake] = self._layers.push(bins, voice[awake])
        return evidence, speech
