"""Estimators of the relative transfer function from a take's long-frame spectra."""

from collections.abc import Callable

from node.arrays import Complexes
from node.spectra import plain_rtf


def plain(spectra: Complexes, noise: Complexes) -> Complexes:
    """spectra: (n_segments, n_bins, 2, 2). noise: (n_bins, 2, 2). Returns (n_bins,)."""
    return plain_rtf(spectra.sum(axis=0))


ESTIMATORS: dict[str, Callable[[Complexes, Complexes], Complexes]] = {"plain": plain}
