"""The learned layers, for a stream of steps. `trainers.evidence.layers` has their twins in PyTorch.

Values are (n_steps, n_channels, n_places), where a place is a bin or a delay, or else (n_steps, n_channels).
"""

from functools import cache
from pathlib import Path

import numpy as np

from node.features.network.memory import SLOW_KEEP, Past, RunningMean, lagged_rows
from node.support.arrays import Floats

WIDTH, N_CONTEXT = 32, 64
CONTEXT_LAGS = (1, 3, 7)  # each layer looks back twice this many steps: 0.7 s in all

Weights = dict[str, Floats]  # by their names in PyTorch


@cache
def read_weights(path: Path) -> Weights:
    with np.load(path) as file:
        return {name: array.astype(np.float32) for name, array in file.items()}


def relu(values: Floats) -> Floats:
    """In place."""
    return np.maximum(values, _zeros(values.shape[1:]), out=values)


@cache
def _zeros(shape: tuple[int, ...]) -> Floats:
    """NumPy compares with an array three times as fast as with a number."""
    return np.zeros(shape, np.float32)


def sigmoid(values: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))


class Linear:
    """For values that have no places."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._matrix, self._bias = weights[f"{name}.weight"].T, weights[f"{name}.bias"]

    def __call__(self, values: Floats) -> Floats:
        result: Floats = np.dot(values, self._matrix)
        result += self._bias
        return result


class Convolution:
    """Over three places, `spacing` apart, of this step and, if `lag` is 1, of the one before."""

    def __init__(self, weights: Weights, name: str, *, lag: int = 0, spacing: int = 1) -> None:
        self._matrix, self._bias = weights[f"{name}.taps.weight"], weights[f"{name}.taps.bias"][:, None]
        self._lag, self._spacing = lag, spacing
        self._past: Floats | float = 0.0

    def push(self, values: Floats) -> Floats:
        (count, n_channels, n_places), lag, spacing = values.shape, self._lag, self._spacing
        taps = np.empty((lag + count, 3, n_channels, n_places), np.float32)
        taps[lag:, 0, :, :spacing] = taps[lag:, 2, :, -spacing:] = 0
        taps[lag:, 0, :, spacing:] = values[..., :-spacing]
        taps[lag:, 1] = values
        taps[lag:, 2, :, :-spacing] = values[..., spacing:]
        if lag:
            taps[0], self._past = self._past, taps[-1].copy()
        # A step's taps follow those of the step before, so both are one matrix with no copy.
        shape, (step, _, channel, place) = (count, self._matrix.shape[1], n_places), taps.strides
        result: Floats = self._matrix @ np.ndarray(shape, np.float32, taps, 0, (step, channel, place))
        result += self._bias
        return result


class Context:
    """What kind of sound this is, from the last 0.7 s and a slow mean."""

    def __init__(self, weights: Weights) -> None:
        self._first, self._last = Linear(weights, "context.first"), Linear(weights, "context.last")
        self._recent = [
            (Linear(weights, f"context.recent.{k}.taps"), Past(2 * lag, N_CONTEXT), (2 * lag, lag, 0))
            for k, lag in enumerate(CONTEXT_LAGS)
        ]
        self._slow = RunningMean(SLOW_KEEP, N_CONTEXT)

    def push(self, cues: Floats) -> Floats:
        values, count = relu(self._first(cues)), len(cues)
        for layer, past, lags in self._recent:
            taps = past.extend(values).take(lagged_rows(lags, count), axis=0)
            values += relu(layer(taps.reshape(count, -1)))
        return relu(self._last(np.concatenate([values, self._slow.push(values)[1:]], axis=1)))
