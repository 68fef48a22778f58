"""One Gaussian process over position per frequency band, each with the smoothness that predicts best."""

from dataclasses import dataclass

import numpy as np

from fusion.core.geometry import lifted
from node.support.arrays import Complexes, Floats, Ints

LENGTHS = 0.06 * 2.0 ** np.arange(6)  # m
NUGGETS = np.array([0.05, 0.15, 0.5, 1.5, 5, 50])  # the last all but drops a band that predicts nothing


class Kernels:
    """1 / (1 + d² / ℓ²) to the anchors. Echoes vary on many scales, hence the long tail."""

    def __init__(self, anchors: Floats) -> None:
        # With these, 1 + d² / ℓ² is one product with `lifted` points.
        terms = np.column_stack([-2 * anchors, np.ones(len(anchors)), np.square(anchors).sum(axis=1)]).T
        scaled = terms / np.square(LENGTHS)[:, None, None]
        scaled[:, -1] += 1
        self._terms = np.ascontiguousarray(scaled, np.float32)

    def __call__(self, points: Floats) -> Floats:
        """(n_lengths, n_points, n_anchors)."""
        sums = lifted(points, np.float32) @ self._terms
        return np.asarray(np.divide(np.float32(1), sums, out=sums))


@dataclass(frozen=True)
class BandFit:
    """lengths: (n_bands,), indices into LENGTHS. coefficients: (n_bands, n_anchors, n_values).
    unexplained: (n_bands,), the share of each band's variance that is left when an anchor is held out.
    """

    lengths: Ints
    coefficients: Complexes
    unexplained: Floats


class BandRegression:
    """noise: (n_anchors,), each anchor's nugget relative to the others'.
    judges: the anchors whose held-out error chooses the smoothness.
    """

    def __init__(self, anchors: Floats, noise: Floats, judges: Floats) -> None:
        self._scale = (noise**-0.5).astype(np.float32)
        self._judges = judges.astype(np.float32)
        self._spectra = [
            np.linalg.eigh(kernel * np.outer(self._scale, self._scale))
            for kernel in Kernels(anchors)(anchors)
        ]

    def fit(self, values: Complexes) -> BandFit:
        """values: (n_bands, n_anchors, n_values)."""
        n_bands, n_anchors, _ = values.shape
        targets = np.ascontiguousarray(values.transpose(1, 0, 2), np.complex64).view(np.float32)
        scaled = self._scale[:, None] * targets.reshape(n_anchors, -1)
        least = np.full(n_bands, np.inf)
        lengths, coefficients = np.zeros(n_bands, int), np.zeros_like(targets)
        for length, (eigenvalues, vectors) in enumerate(self._spectra):
            rotated = vectors.T @ scaled
            for nugget in NUGGETS.astype(np.float32):
                gains = 1 / (np.maximum(eigenvalues, 0) + nugget)
                solved = ((vectors * gains) @ rotated).reshape(targets.shape)
                held_out = self._judges / (self._scale * (np.square(vectors) @ gains)) ** 2
                errors = held_out @ np.einsum("abv,abv->ab", solved, solved)
                better = errors < least
                least[better], lengths[better] = errors[better], length
                coefficients[:, better] = solved[:, better]
        coefficients *= self._scale[:, None, None]
        totals = self._judges @ np.square(targets).sum(axis=2)
        by_band = np.ascontiguousarray(coefficients.view(np.complex64).transpose(1, 0, 2))
        return BandFit(lengths, by_band, least / np.maximum(totals, 1e-12))
