"""Functions that are smooth along the manifold, found by optimisation or as a Gaussian process.

Throughout, `gram` is the Gaussian kernel K between all n takes, and `laplacian` is their graph's L.
"""

import numpy as np
from scipy import linalg, sparse

from node.arrays import Bools, Floats


def regularised_weights(
    gram: Floats, laplacian: sparse.csr_array, labelled: Bools, labels: Floats, ridge: float, smooth: float
) -> Floats:
    """The a of f = Σ a_i·k(h_i, ·) that minimises mean (label − f)² + γ_k·‖f‖² + γ_M·fᵀ·L·f.

    a = (J·K + l·γ_k·I + l·γ_M·L·K)⁻¹·J·p, where J picks the l labelled takes (Belkin et al., 2006).
    labels: (l, n_columns), centred. ridge: γ_k. smooth: γ_M. Returns (n, n_columns).
    """
    count = len(labels)
    system = (sparse.diags_array(labelled.astype(float)) + count * smooth * laplacian) @ gram
    system[np.diag_indices_from(system)] += count * ridge
    targets = np.zeros((len(gram), labels.shape[1]))
    targets[labelled] = labels
    return np.asarray(np.linalg.solve(system, targets))


class ManifoldKernel:
    """k̃(r, l) = k(r, l) − γ·k_rᵀ·(I + γ·L·K)⁻¹·L·k_l, with k_r the row of r against all takes.

    It is the prior of a Gaussian process that has seen the graph (Sindhwani et al., 2007).
    """

    def __init__(self, gram: Floats, laplacian: sparse.csr_array, strength: float) -> None:
        self._pull = strength * laplacian
        system = self._pull @ gram
        system[np.diag_indices_from(system)] += 1
        self._factors = linalg.lu_factor(system, overwrite_a=True, check_finite=False)

    def _bent(self, rows: Floats) -> Floats:
        return np.asarray(linalg.lu_solve(self._factors, self._pull @ rows.T, check_finite=False))

    def to_takes(self, rows: Floats, gram: Floats, which: Bools) -> Floats:
        """k̃ between points, given by their rows (m, n), and some of the takes. Returns (m, n_which)."""
        return np.asarray(rows[:, which] - rows @ self._bent(gram[which]))

    def variances(self, rows: Floats) -> Floats:
        """k̃ of each point with itself, (m,)."""
        return np.asarray(1 - (rows * self._bent(rows).T).sum(axis=1))
