"""The Kalman filter's steps, and the motion of a walker."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from node.features.step import STEP_S
from node.support.arrays import Floats

_CHI2_95 = chdtri([1, 1, 2, 3], 0.05).tolist()


@dataclass(frozen=True, slots=True)
class Gaussian:
    mean: Floats
    covariance: Floats


def predict(state: Gaussian, transition: Floats, noise: Floats) -> Gaussian:
    """x ← A x,  P ← A P Aᵀ + Q."""
    return Gaussian(transition @ state.mean, transition @ state.covariance @ transition.T + noise)


def update(state: Gaussian, information: Floats, pull: Floats) -> Gaussian:
    """The measurement update from HᵀR⁻¹H (`information`) and HᵀR⁻¹(z − h(x)) (`pull`).

    Both are sums over observations, so the cost is linear in their number. The Joseph form keeps the
    covariance positive.
    """
    identity = np.eye(len(pull))
    after = np.linalg.solve(identity + state.covariance @ information, state.covariance)
    kept = identity - after @ information
    return Gaussian(
        state.mean + after @ pull, kept @ state.covariance @ kept.T + after @ information @ after.T
    )


def langevin(speeds: Floats, damping: float) -> tuple[Floats, Floats]:
    """A and Q for one step of a state [position, velocity] whose velocity fades at `damping` per second.

    speeds: (n_dims,), the velocity's standard deviation on each axis.
    """
    keep = np.exp(-damping * STEP_S)
    kick = np.array([STEP_S / 2, 1.0]) * np.sqrt(1 - keep**2)
    transition = np.array([[1, STEP_S * (1 + keep) / 2], [0, keep]])
    return np.kron(transition, np.eye(len(speeds))), np.kron(np.outer(kick, kick), np.diag(speeds**2))


def radius95(total_variance: float, n_dims: int) -> float:
    """The 95% radius of a round Gaussian with this mean squared distance from its centre."""
    return math.sqrt(_CHI2_95[n_dims] * total_variance / max(n_dims, 1))
