"""The fingerprints of a set of takes, as arrays. Methods learn from these, and a model keeps them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion.rtf import ESTIMATORS
from fusion.take import AUTOCOVARIANCE_LAGS, Capture, Take
from node.arrays import Bools, Complexes, Floats, Ints
from node.errors import RoomprintError
from node.kernel import SPEAKING
from node.spectra import LONG_FREQUENCIES, RTF_BINS
from node.step import FREQUENCIES, N_BINS, STEP_S, fingerprint

PER_TAKE = ("labels", "label_sd", "present", "cross", "weight", "rtf", "autocovariance", "speech_s")


@dataclass(frozen=True)
class Prints:
    """n takes heard by M nodes. Where a node is absent from a take, its arrays are zero.

    columns: the labels' names, ("x", "y"), ("x", "y", "z") or ("azimuth",).
    labels: (n, n_columns), NaN for an unlabelled take.
    label_sd: (n,), how far a label is known to be off: zero for a spot, more for a part of a walk.
    present: (n, M). cross, weight: (n, M, N_BINS), the steps' sums.
    rtf: (n, M, len(frequencies)), the fingerprints by `estimator`.
    autocovariance: (n, M, AUTOCOVARIANCE_LAGS). speech_s: (n,), seconds of speech.
    """

    names: tuple[str, ...]
    nodes: tuple[str, ...]
    columns: tuple[str, ...]
    estimator: str
    labels: Floats
    label_sd: Floats
    present: Bools
    cross: Complexes
    weight: Floats
    rtf: Complexes
    autocovariance: Floats
    speech_s: Floats

    def __len__(self) -> int:
        return len(self.names)

    @property
    def frequencies(self) -> Floats:
        return FREQUENCIES if self.estimator == "onset" else LONG_FREQUENCIES[RTF_BINS]

    @cached_property
    def labelled(self) -> Bools:
        return np.asarray(np.isfinite(self.labels).all(axis=1))

    @property
    def known(self) -> Floats:
        """The labels of the labelled takes, (n_labelled, n_columns)."""
        return self.labels[self.labelled]

    def select(self, which: Bools | Ints) -> "Prints":
        """Some of the takes."""
        names = tuple(self.names[i] for i in np.arange(len(self))[which])
        return replace(self, names=names, **{field: getattr(self, field)[which] for field in PER_TAKE})

    def join(self, *others: "Prints") -> "Prints":
        """These takes, then the others', which have the same nodes, columns and estimator."""
        parts = (self, *others)
        arrays = {field: np.concatenate([getattr(part, field) for part in parts]) for field in PER_TAKE}
        return replace(self, names=tuple(name for part in parts for name in part.names), **arrays)

    @classmethod
    def from_takes(
        cls,
        takes: Iterable[Take],
        columns: Sequence[str],
        *,
        nodes: Sequence[str] | None = None,
        estimator: str = "onset",
    ) -> "Prints":
        """Reads one take at a time. `nodes` defaults to all that appear, in order of appearance."""
        if estimator != "onset" and estimator not in ESTIMATORS:
            raise RoomprintError(
                f"there is no RTF estimator {estimator!r}. Choose from: onset, {', '.join(ESTIMATORS)}."
            )
        names, labels, sums = [], [], []
        for take in takes:
            names.append(take.name)
            labels.append(np.full(len(columns), np.nan) if take.label is None else take.label)
            sums.append({node: _summed(capture, estimator) for node, capture in take.captures.items()})
        nodes = tuple(nodes or dict.fromkeys(node for heard in sums for node in heard))
        shape = (len(names), len(nodes))
        n_rtf_bins = N_BINS if estimator == "onset" else len(LONG_FREQUENCIES[RTF_BINS])
        present = np.zeros(shape, bool)
        cross, weight = np.zeros((*shape, N_BINS), np.complex64), np.zeros((*shape, N_BINS), np.float32)
        rtf = np.zeros((*shape, n_rtf_bins), np.complex64)
        lags, speech_s = np.zeros((*shape, AUTOCOVARIANCE_LAGS), np.float32), np.zeros(shape)
        for i, heard in enumerate(sums):
            for m, node in enumerate(nodes):
                if node in heard and heard[node][0].any():
                    present[i, m] = True
                    cross[i, m], weight[i, m], rtf[i, m], lags[i, m], speech_s[i, m] = heard[node]
        return cls(
            tuple(names),
            nodes,
            tuple(columns),
            estimator,
            np.array(labels, float).reshape(len(names), len(columns)),
            np.zeros(len(names)),
            present,
            cross,
            weight,
            rtf,
            lags,
            speech_s.max(axis=1, initial=0),
        )


def _summed(capture: Capture, estimator: str) -> tuple[Complexes, Floats, Complexes, Floats, float]:
    steps = capture.steps
    cross, weight = steps.cross.sum(axis=0), steps.weight.sum(axis=0)
    if estimator == "onset":
        rtf = fingerprint(cross, weight)
    else:
        rtf = ESTIMATORS[estimator](capture.spectra[:, RTF_BINS], capture.noise[RTF_BINS])
    return cross, weight, rtf, capture.autocovariance, float((steps.speech >= SPEAKING).sum() * STEP_S)
