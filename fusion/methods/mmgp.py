"""The multiple-manifold Gaussian process (Laufer-Goldshtein, Talmon and Gannot, 2017).

With a(h)[i] the mean over nodes m of k_m(hᵐ, hᵢᵐ), for every take i, labelled or not,

    cov(f(h_r), f(h_l)) = a(h_r) · a(h_l).
"""

from functools import lru_cache

import numpy as np

from fusion.estimate import Fixes
from fusion.gaussian_process import Regression, choose_kernel, node_distances, node_kernels
from fusion.methods import Section
from fusion.model import Model
from fusion.prints import Prints
from fusion.validation import place_folds
from node.arrays import Floats
from node.kernel import ModelSlice

VERSION = 1
MEMORY = 0.85  # of the running fingerprint, per step of speech: longer lags a walker, shorter is noisy
_CACHED_SUBSETS = 16


def mean_rows(kernels: Floats) -> Floats:
    """a(h), over the nodes that heard both. kernels: (n_nodes, ..., n_takes), with NaN for the others."""
    heard = np.isfinite(kernels)
    return np.asarray(np.where(heard, kernels, 0).sum(axis=0) / np.maximum(heard.sum(axis=0), 1))


class Posterior:
    """The process given the labels. rows: (n_labelled, n_takes), a(h) of the labelled takes."""

    def __init__(self, rows: Floats, labels: Floats, noise: float) -> None:
        self.rows = rows
        self.regression = Regression(rows @ rows.T, labels, noise)
        self._usual_likeness = float(np.median(np.sort(rows, axis=1)[:, -2]))

    def predict(self, rows: Floats) -> tuple[Floats, Floats]:
        """The mean, (n, n_columns), and the variance per coordinate, (n,). rows: (n, n_takes)."""
        between = rows @ self.rows.T
        return self.regression.mean(between), self.regression.variance(between, np.square(rows).sum(axis=1))

    def fixes(self, rows: Floats) -> Fixes:
        """The variance is at most ‖a‖², so it shrinks far from the takes. The spread instead grows with
        the squared distance to the nearest take, against what is usual between takes."""
        distance = np.log(np.maximum(rows.max(axis=1), 1e-30)) / np.log(
            np.clip(self._usual_likeness, 1e-30, 0.99)
        )
        return Fixes(self.regression.mean(rows @ self.rows.T), np.maximum(distance, 1))


class Manifolds:
    """A model's process for any subset of its nodes: the takes' rows must average over the same subset."""

    def __init__(self, model: Model) -> None:
        section, prints = model.section("mmgp"), model.prints
        self.labels, self.noise = prints.known, float(section["noise"])
        self.n_bins, self.widths = int(section["n_bins"]), section["widths"]
        self._kernels = node_kernels(
            node_distances(prints.select(prints.labelled), prints, self.n_bins), self.widths
        )
        self.posterior = lru_cache(_CACHED_SUBSETS)(self._posterior)

    def _posterior(self, nodes: tuple[int, ...]) -> Posterior:
        return Posterior(mean_rows(self._kernels[list(nodes)]), self.labels, self.noise)


def _covariance(kernels: Floats) -> Floats:
    rows = mean_rows(kernels)
    return np.asarray(rows @ rows.T)


def fit(model: Model) -> Section:
    prints, labels = model.prints, model.prints.known
    choice = choose_kernel(prints, _covariance)
    rows = mean_rows(
        node_kernels(node_distances(prints.select(prints.labelled), prints, choice.n_bins), choice.widths)
    )
    held_out, spreads = np.empty_like(labels), np.empty(len(labels))
    for fold in place_folds(labels):
        # A held-out take leaves the manifold too, or its own column would give it away.
        kept = np.delete(rows, np.flatnonzero(prints.labelled)[fold], axis=1)
        fixes = Posterior(kept[~fold], labels[~fold], choice.noise).fixes(kept[fold])
        held_out[fold], spreads[fold] = fixes.positions, fixes.spreads
    return {
        "n_bins": np.array(choice.n_bins),
        "widths": choice.widths,
        "noise": np.array(choice.noise),
        "held_out": held_out,
        "held_out_spreads": spreads,
    }


def locate(model: Model, prints: Prints) -> Fixes:
    manifolds = Manifolds(model)
    rows = mean_rows(node_kernels(node_distances(prints, model.prints, manifolds.n_bins), manifolds.widths))
    positions, spreads = np.empty((len(prints), len(model.columns))), np.empty(len(prints))
    for i, heard in enumerate(prints.present):
        fixes = manifolds.posterior(tuple(np.flatnonzero(heard))).fixes(rows[i : i + 1])
        positions[i], spreads[i] = fixes.positions[0], fixes.spreads[0]
    return Fixes(positions, spreads)


def model_slice(model: Model, node: str) -> ModelSlice:
    section, m = model.section("mmgp"), model.nodes.index(node)
    return ModelSlice(
        model.id,
        "onset" if model.prints.estimator == "onset" else "plain",
        0,
        np.ascontiguousarray(model.prints.rtf[:, m, : int(section["n_bins"])]),
        float(section["widths"][m]),
        MEMORY,
    )
