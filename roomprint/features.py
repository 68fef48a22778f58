"""The features that methods work on, as arrays. See docs/own-methods.md."""

from collections.abc import Iterable
from itertools import chain

from fusion.files.given import Sound, listed_takes, one_recording_for
from fusion.files.recording import pieces_of
from fusion.methods import fitted
from fusion.model.model import Model
from fusion.published.mmgp import Manifolds
from fusion.takes.feature_set import FeatureSet
from node.features.evidence import RANGE_DIFFERENCES_M
from node.features.step import FREQUENCIES, STEP_S, Steps
from node.support.arrays import Floats

__all__ = [
    "FREQUENCIES",
    "RANGE_DIFFERENCES_M",
    "STEP_S",
    "FeatureSet",
    "Steps",
    "feature_set",
    "kernel_matrices",
    "mmgp_covariance",
    "steps",
]


def steps(sound: Sound, *, rate: float | None = None) -> dict[str, Steps]:
    """By node, what it would send for each 32 ms of a sound. `sound` and `rate` are as for `locate`."""
    (take,) = listed_takes([(sound, None)], rate)
    return {node: capture.steps for node, capture in take.captures.items()}


def feature_set(model: Model, sounds: Iterable[Sound], *, rate: float | None = None) -> FeatureSet:
    """One take per sound, as a localiser is given them."""
    recordings = [one_recording_for(model.wiring, sound, rate) for sound in sounds]
    return model.features_of(chain.from_iterable(pieces_of(recordings)))


def kernel_matrices(model: Model, features: FeatureSet | None = None) -> Floats:
    """Each node's Gaussian kernel, with MMGP's band and widths, from `features` to the model's takes.

    features: by default, the model's own. Returns (n_nodes, n, n_takes), NaN where a node missed either.
    """
    manifolds, tests, takes = _on_manifolds(model, features)
    return manifolds.kernels(tests, takes)


def mmgp_covariance(model: Model, features: FeatureSet | None = None) -> Floats:
    """MMGP's prior covariance between takes, a(h_r) · a(h_l), without its amplitude.

    features: by default, the model's own. Returns (n, n).
    """
    manifolds, tests, takes = _on_manifolds(model, features)
    rows = manifolds.rows(tests, takes)
    covariance: Floats = rows @ rows.T
    return covariance


def _on_manifolds(model: Model, features: FeatureSet | None) -> tuple[Manifolds, FeatureSet, FeatureSet]:
    near = fitted(model, "mmgp").near_pairs_only()
    tests = near.features if features is None else features.of_pairs(features.scales == 1)
    return Manifolds(near), tests, near.features
