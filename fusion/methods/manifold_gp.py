"""The Gaussian process with the graph-Laplacian prior (Laufer-Goldshtein, Talmon and Gannot, 2016). One pair.

    k̃(h_r, h_l) = k(h_r, h_l) − γ·k_rᵀ (I + γ·L·K)⁻¹ L·k_l

K and the Laplacian L are over all takes, labelled or not, and k_r is the kernel row of h_r.
"""

import numpy as np
from scipy import sparse

from fusion import one_pair
from fusion.estimate import Fixes
from fusion.gaussian_process import NOISES, Regression, held_out_residuals
from fusion.manifold.bands import band_distances, each_band, thinned
from fusion.manifold.graph import laplacian, neighbour_graph, typical
from fusion.manifold.regularisation import ManifoldKernel
from fusion.methods import Section
from fusion.model import Model
from fusion.posterior_fixes import held_out_fixes, posterior_fixes
from fusion.prints import Prints
from fusion.validation import places
from node.arrays import Bools, Floats
from node.kernel import gaussian_kernel

VERSION = 1
# Times the median squared distance. A held-out take is still in the graph, so its error cannot judge the
# width, which matters for new takes: a quarter of this tripled their error, and four times it changed little.
WIDTH = 2.0
STRENGTHS = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)  # γ


def gram_and_laplacian(squared: Floats, width: float) -> tuple[Floats, sparse.csr_array]:
    """K and L from the squared distances between all takes."""
    return gaussian_kernel(squared, width), laplacian(neighbour_graph(squared, width))


def labelled_covariance(kernel: ManifoldKernel, gram: Floats, labelled: Bools) -> Floats:
    """k̃ between the labelled takes, made exactly symmetric and positive."""
    covariance = kernel.to_takes(gram[labelled], gram, labelled)
    values, vectors = np.linalg.eigh((covariance + covariance.T) / 2)
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)


def choose_settings(prints: Prints) -> Section:
    """The band, strength and noise with the least held-out error, and the width that goes with the band."""
    few, numbers = thinned(prints), places(prints.known)
    trials = []
    for n_bins, squared in each_band(few):
        width = WIDTH * typical(squared)
        gram, graph = gram_and_laplacian(squared, width)
        for strength in STRENGTHS:
            covariance = labelled_covariance(ManifoldKernel(gram, graph, strength), gram, few.labelled)
            errors = np.square(held_out_residuals(covariance, few.known, numbers, NOISES)).sum(axis=(1, 2))
            trials.append((errors.min(), n_bins, width, strength, NOISES[errors.argmin()]))
    return dict(zip(("n_bins", "width", "strength", "noise"), map(np.array, min(trials)[1:]), strict=True))


def matrices(section: Section, takes: Prints) -> tuple[Floats, sparse.csr_array]:
    return gram_and_laplacian(band_distances(takes, takes, section["n_bins"]), float(section["width"]))


def kernel_rows(section: Section, takes: Prints, tests: Prints) -> Floats:
    return gaussian_kernel(band_distances(tests, takes, section["n_bins"]), float(section["width"]))


def _fit_pair(prints: Prints) -> Section:
    settings = choose_settings(prints)
    gram, graph = matrices(settings, prints)
    kernel = ManifoldKernel(gram, graph, float(settings["strength"]))
    covariance = labelled_covariance(kernel, gram, prints.labelled)
    return settings | held_out_fixes(covariance, prints.known, float(settings["noise"]))


def _locate_pair(section: Section, takes: Prints, tests: Prints) -> Fixes:
    gram, graph = matrices(section, takes)
    kernel, rows = ManifoldKernel(gram, graph, float(section["strength"])), kernel_rows(section, takes, tests)
    regression = Regression(
        labelled_covariance(kernel, gram, takes.labelled), takes.known, float(section["noise"])
    )
    return posterior_fixes(regression, kernel.to_takes(rows, gram, takes.labelled), kernel.variances(rows))


def fit(model: Model) -> Section:
    return one_pair.fit(model, _fit_pair)


def locate(model: Model, prints: Prints) -> Fixes:
    return one_pair.locate(model, "manifold-gp", prints, _locate_pair)
