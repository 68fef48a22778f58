"""The evidence network. Masks pick the bins of each frame that hold a voice's direct sound. These are steered
to each delay, and weighed against the delays and the steps before.

Values are (n_pairs, n_channels, n_steps, n_places), where a place is a bin or a delay.
"""

import numpy as np
import torch
from torch import Tensor, nn

from node.features.evidence import N_DELAYS, steering
from node.features.step import HOPS_PER_STEP
from trainers.evidence.cues import (
    FREQUENCIES,
    N_BIN_CUES,
    N_BINS,
    N_ONSET_CUES,
    N_VOICE_CUES,
    SLOW_KEEP,
    Cues,
    cues_of,
)
from trainers.export import Memory

WIDTH = 24  # channels
N_VOICE, N_SUMMARY, N_CONTEXT = 96, 32, 64  # units for the voice cues, for the bins, and for both together
CONTEXT_LAGS = (1, 3, 7)  # steps
ONSET_WIDTH, CORRELATION_NATS = 16, 0.23  # channels, and what a bin adds at its own delay
N_BANDS, N_MASKS = 8, 3
N_MAPS = N_MASKS + 2
EVIDENCE_BIAS_NATS = -0.008  # so that the faint bump that mains buzz leaves does not add up
_BAND_BINS = N_BINS // N_BANDS
_SPREAD = torch.eye(N_BANDS).repeat_interleave(_BAND_BINS, dim=1)


def _steering() -> Tensor:
    """From a band's real and then imaginary parts to their correlation at each range difference.

    Returns (N_BANDS, 2 · bins per band, N_DELAYS).
    """
    waves = steering(FREQUENCIES).reshape(N_BANDS, -1, N_DELAYS)
    return torch.from_numpy(np.hstack([waves.real, -waves.imag]))


def _convolution(n_in: int = WIDTH, n_steps: int = 1, spacing: int = 1) -> nn.Conv2d:
    """Over three places, `spacing` apart, of the last `n_steps` steps."""
    return nn.Conv2d(n_in, WIDTH, (n_steps, 3), padding=(0, spacing), dilation=(1, spacing))


def _by_channel(values: Tensor) -> Tensor:
    """From (n_pairs, n_steps, n_channels) to what can be added at every place."""
    return values.transpose(1, 2)[..., None]


class Context(nn.Module):
    """What kind of sound this is, from the last 0.7 s and a slow mean, which cannot drift over hours."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(N_VOICE + N_SUMMARY, N_CONTEXT)
        self.recent = nn.ModuleList(nn.Linear(3 * N_CONTEXT, N_CONTEXT) for _ in CONTEXT_LAGS)
        self.last = nn.Linear(2 * N_CONTEXT, N_CONTEXT)

    def forward(self, cues: Tensor, memory: Memory) -> Tensor:
        values = self.first(cues).relu()
        for layer, lag in zip(self.recent, CONTEXT_LAGS, strict=True):
            history = memory.extended(values, 2 * lag)
            values = (
                values + layer(torch.cat([history[:, : -2 * lag], history[:, lag:-lag], values], 2)).relu()
            )
        return self.last(torch.cat([values, memory.averaged(values, SLOW_KEEP)], dim=2)).relu()


class DelayLayers(nn.Module):
    """It looks back only two steps, or a walker would lag."""

    def __init__(self) -> None:
        super().__init__()
        self._steering = _steering() * (4 / _BAND_BINS)
        self.first = nn.Conv2d(N_BANDS * N_MAPS, WIDTH, 1, bias=False)
        self.place = nn.Parameter(torch.zeros(WIDTH, 1, N_DELAYS // 2))
        self.context = nn.Linear(N_CONTEXT, WIDTH)
        self.near, self.middle = _convolution(n_steps=2), _convolution(n_steps=2, spacing=3)
        self.rivals, self.far = nn.Linear(WIDTH + N_CONTEXT, WIDTH), _convolution(spacing=7)
        self.last, self.gain = nn.Conv2d(WIDTH, 1, 1), nn.Linear(N_CONTEXT, 1)
        nn.init.normal_(self.last.weight, std=0.02)

    def forward(self, maps: Tensor, context: Tensor, memory: Memory) -> Tensor:
        """maps: (n_pairs, real and imaginary, N_MAPS, n_steps, N_BINS)."""
        n_pairs = maps.shape[0]
        by_band = maps.reshape(n_pairs, 2, N_MAPS, -1, N_BANDS, _BAND_BINS).permute(0, 4, 2, 3, 1, 5)
        steered = by_band.reshape(n_pairs, N_BANDS, -1, 2 * _BAND_BINS) @ self._steering
        values = self.first(steered.reshape(n_pairs, N_BANDS * N_MAPS, -1, N_DELAYS))
        place = torch.cat([self.place, self.place.flip(2)], dim=2)
        values = values.add_(place).add_(_by_channel(self.context(context))).relu_()
        values = values + self.near(memory.extended(values)).relu_()
        values = values + self.middle(memory.extended(values)).relu_()
        best = nn.functional.max_pool2d(values, (1, N_DELAYS)).squeeze(3).transpose(1, 2)
        rivals = _by_channel(self.rivals(torch.cat([best, context], dim=2)))
        values = values + self.far(values).add_(rivals).relu_()
        return (self.last(values).squeeze(1) + EVIDENCE_BIAS_NATS) * (2 * self.gain(context).sigmoid())


class OnsetLayers(nn.Module):
    """The plain cross-correlation of what seem to be onsets, in nats. It reads no cue of a direction, so its
    errors do not last from step to step."""

    def __init__(self) -> None:
        super().__init__()
        waves = steering(FREQUENCIES)
        self._steering = torch.from_numpy(CORRELATION_NATS * np.vstack([waves.real, -waves.imag]))
        self.first = nn.Conv2d(N_ONSET_CUES, ONSET_WIDTH, (1, 3), padding=(0, 1))
        self.place = nn.Parameter(torch.zeros(ONSET_WIDTH, 1, N_BINS))
        self.bands = nn.Conv2d(ONSET_WIDTH, ONSET_WIDTH, (1, 3), padding=(0, 1))
        self.masks = nn.Conv2d(ONSET_WIDTH, HOPS_PER_STEP, 1)

    def forward(self, cues: Cues) -> Tensor:
        values = self.first(cues.bins[:, :N_ONSET_CUES]).add_(self.place).relu_()
        bands = self.bands(nn.functional.avg_pool2d(values, (1, _BAND_BINS)))
        masks = self.masks((values + bands @ _SPREAD).relu_()).sigmoid()
        return (masks[:, None] * cues.phases).sum(dim=2).transpose(1, 2).flatten(2) @ self._steering


class Layers(nn.Module):
    """All that is learned. Gives the evidence and the correlation, each (n_pairs, n_steps, N_DELAYS), and the
    log odds of speech."""

    def __init__(self) -> None:
        super().__init__()
        self.first = _convolution(N_BIN_CUES)
        self.voice, self.bands = nn.Linear(N_VOICE_CUES, N_VOICE), nn.Linear(N_BANDS * WIDTH, N_SUMMARY)
        self.context = Context()
        self.speech, self.band_bias = nn.Linear(N_CONTEXT, 1), nn.Linear(N_CONTEXT, N_BANDS * WIDTH)
        self.second, self.third = _convolution(n_steps=2, spacing=2), _convolution()
        self.masks = nn.Conv2d(WIDTH, N_MASKS * HOPS_PER_STEP, 1)
        self.delays, self.onsets = DelayLayers(), OnsetLayers()

    def forward(self, cues: Cues, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        values, n_pairs = self.first(cues.bins).relu_(), cues.bins.shape[0]
        bands = self.bands(nn.functional.avg_pool2d(values, (1, _BAND_BINS)).permute(0, 2, 3, 1).flatten(2))
        context = self.context(torch.cat([self.voice(cues.voice), bands], dim=2).relu(), memory)
        biases = self.band_bias(context).reshape(n_pairs, -1, N_BANDS, WIDTH).permute(0, 3, 1, 2) @ _SPREAD
        values = values + self.second(memory.extended(values)).add_(biases).relu_()
        values = values + self.third(values).relu_()
        masks = (self.masks(values) - 1).sigmoid().reshape(n_pairs, 1, N_MASKS, HOPS_PER_STEP, -1, N_BINS)
        # The slow mean shows the pair's width, steady noises, and what echoes add to the first mask's sum.
        slow = cues.slow[:, :, None]
        maps = [(masks * cues.phases[:, :, None]).sum(dim=3), slow * masks[:, :, :1].sum(dim=3), slow]
        evidence = self.delays(torch.cat(maps, dim=2), context, memory)
        return evidence, self.onsets(cues), self.speech(context).squeeze(2)


class Network(nn.Module):
    """As it is shipped: the cues and the layers."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = Layers()

    def forward(self, short: Tensor, levels: Tensor, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        cues = cues_of(short, levels, memory)
        evidence, correlation, speech = self.layers(cues, memory)
        # Digital silence has no phase, and nor has a channel that is a copy of the other.
        has_phase = torch.sign(cues.phases[:, 0].abs().sum(dim=3).sum(dim=1))[..., None]
        return evidence * has_phase, correlation, speech
