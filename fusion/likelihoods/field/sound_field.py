"""The expected fingerprint of each node at any point p:

    m(p, f) = e^{−2πifτ(p)} · (gain(f) + colour(p, f)) + ripple(p, f)

τ is the direct path's delay. `colour` is smooth in frequency: each early echo's own delay across the pair,
which would otherwise bias τ. `ripple` is the rest: echoes beating with the direct sound. Both are Gaussian
processes over position, so far from every take the field falls back to the direct path alone.

Sums c = Σ w·u and W = Σ w have the log-likelihood Σ 2·Re(c · m*) − W·|m|², up to a scale.
"""

from dataclasses import dataclass

import numpy as np

from fusion.core.fingerprints import TURNS, direct_path, phasors, saturated
from fusion.likelihoods.field.regression import LENGTHS, BandRegression, Kernels
from node.features.step import N_BINS
from node.support.arrays import Complexes, Floats, Ints

BAND_BINS = 10  # 312 Hz: fine enough for echoes up to 1.5 ms from the direct path's delay
N_BANDS = N_BINS // BAND_BINS
_KNOTS = np.arange(N_BANDS + 1) * BAND_BINS - 0.5
HATS = np.maximum(0, 1 - np.abs(np.arange(N_BINS)[:, None] - _KNOTS) / BAND_BINS).astype(np.float32)
_KNOT_TURNS = TURNS @ HATS / HATS.sum(axis=0)


def _times(matrix: Floats, values: Complexes) -> Complexes:
    """A real matrix times a complex one, at the cost of a real product."""
    return np.asarray((matrix @ values.view(np.float32)).view(np.complex64))


@dataclass(frozen=True)
class SoundField:
    """anchors: (n, n_dims), the takes' points. gain: (n_nodes, n_knots). trust: (n_nodes, N_BINS).
    usual: (n_nodes, N_BINS), the mean fingerprint: what the room sounds like wherever the talker is.
    colour: (n_knots, n, n_nodes) and ripple: (N_BANDS, n, n_nodes · BAND_BINS), the processes' coefficients,
    with the index of each one's kernel length.
    """

    anchors: Floats
    gain: Complexes
    trust: Floats
    usual: Complexes
    colour: Complexes
    colour_lengths: Ints
    ripple: Complexes
    ripple_lengths: Ints

    @classmethod
    def fit(
        cls,
        anchors: Floats,
        delays_s: Floats,
        cross: Complexes,
        weight: Floats,
        noise: Floats,
        judges: Floats,
    ) -> "SoundField":
        """delays_s: (n, n_nodes), at the anchors. cross, weight: (n, n_nodes, N_BINS).
        noise, judges: as `BandRegression` takes them."""
        features, heard = saturated(cross, weight)
        direct = direct_path(delays_s)
        sums, counts = (features * direct.conj()) @ HATS, heard @ HATS
        gain = sums.sum(axis=0) / (counts.sum(axis=0) + 1)
        colours = (sums - counts * gain) / (counts + 1)
        ripples = features - heard * direct * ((gain + colours) @ HATS.T)
        regression = BandRegression(anchors, noise, judges)
        colour = regression.fit(colours.transpose(2, 0, 1))
        by_band = ripples.reshape(len(anchors), -1, N_BANDS, BAND_BINS).transpose(2, 0, 1, 3)
        ripple = regression.fit(by_band.reshape(N_BANDS, len(anchors), -1))
        # Where the field explains a node's takes badly, that node and band count for less.
        misfit = (np.square(np.abs(colours)).mean(axis=0) * colour.unexplained) @ HATS.T
        trust = ((misfit + 0.3 * misfit.mean() + 1e-9) / (1.3 * misfit.mean() + 1e-9)) ** -0.7
        return cls(
            anchors,
            gain.astype(np.complex64),
            trust.astype(np.float32),
            (features.sum(axis=0) / (heard.sum(axis=0) + 1)).astype(np.complex64),
            colour.coefficients,
            colour.lengths,
            ripple.coefficients,
            ripple.lengths,
        )

    def _colours(self, near: Floats) -> Complexes:
        """gain + colour, (n_points, n_nodes, n_knots). near: the `Kernels` from the points to the anchors."""
        colours = [
            _times(near[length], part) for length, part in zip(self.colour_lengths, self.colour, strict=True)
        ]
        return np.asarray(self.gain + np.stack(colours, axis=-1))

    def mean(self, points: Floats, delays_s: Floats) -> Complexes:
        """m, (n_points, n_nodes, N_BINS). delays_s: (n_points, n_nodes), at the points."""
        near = Kernels(self.anchors)(points)
        colours = self._colours(near)
        mean = direct_path(delays_s)
        mean *= (colours.reshape(-1, len(_KNOTS)) @ HATS.T).reshape(mean.shape)
        bands = mean.reshape(len(points), -1, N_BANDS, BAND_BINS)
        for band, (length, part) in enumerate(zip(self.ripple_lengths, self.ripple, strict=True)):
            bands[:, :, band] += _times(near[length], part).reshape(len(points), -1, BAND_BINS)
        return mean


class LocalLikelihood:
    """The log-likelihood of one step at points near each other, with no m(p, f) per point.

    The data are folded into the coefficients first, and within a band the direct path turns as one. The
    ripple's own energy is left out, and its product with the rest takes the rest at the points' middle.
    """

    def __init__(self, field: SoundField) -> None:
        self._field, self._kernels = field, Kernels(field.anchors)
        self._by_length = [
            (
                length,
                knots,
                np.ascontiguousarray(field.colour[knots].transpose(1, 0, 2)).reshape(len(field.anchors), -1),
            )
            for length in np.unique(field.colour_lengths)
            for knots in [np.flatnonzero(field.colour_lengths == length)]
        ]
        self._order = np.concatenate([knots for _, knots, _ in self._by_length])
        self._hats, self._turns = HATS[:, self._order], _KNOT_TURNS[self._order].repeat(len(field.gain))
        self._gain = np.ascontiguousarray(field.gain.T[self._order])
        self._ripple = field.ripple.view(np.float32)
        self._ripple_lengths = (field.ripple_lengths == np.arange(len(LENGTHS))[:, None]).astype(np.float32)

    def __call__(
        self, points: Floats, delays_s: Floats, cross: Complexes, weight: Floats
    ) -> tuple[Floats, Floats]:
        """With d = m − usual, the match Σ Re((c − W·usual) · d*) and the energy Σ W·|d|², per point.

        Twice the match less the energy is the log-likelihood, against a sound from nowhere in particular.
        cross, weight: (n_nodes, N_BINS).
        """
        field, n_points = self._field, len(points)
        weight = weight * field.trust
        usual = weight * field.usual
        novel = cross * field.trust - usual
        near = self._kernels(points)
        colours = self._colours(near)
        middle = delays_s.sum(axis=0) / n_points
        path = direct_path(middle)
        aligned = (np.array([novel, usual]) * path.conj()).transpose(0, 2, 1)
        sums = _times(self._hats.T, np.ascontiguousarray(aligned, np.complex64)).reshape(2, -1)
        turns = np.tile((delays_s - middle).astype(np.float32), len(_KNOTS)) * self._turns
        turned = colours * phasors(turns)
        match, shared = sums.view(np.float32) @ turned.view(np.float32).T
        energy = np.square(colours.view(np.float32)) @ (weight @ self._hats).T.ravel().repeat(2)
        smooth = path * _times(self._hats, colours.mean(axis=0).reshape(-1, len(cross))).T
        rippled, beating = self._with_ripple(near, np.array([novel, weight * smooth - usual], np.complex64))
        match += rippled - np.vdot(field.usual, novel).real
        return match, energy + 2 * (beating - shared) + np.vdot(field.usual, usual).real

    def _with_ripple(self, near: Floats, spectra: Complexes) -> Floats:
        """Σ Re(spectrum · ripple*). spectra: (n, n_nodes, N_BINS). Returns (n, n_points)."""
        by_band = spectra.view(np.float32).reshape(len(spectra), -1, N_BANDS, 2 * BAND_BINS)
        folded = self._ripple @ by_band.transpose(2, 1, 3, 0).reshape(N_BANDS, -1, len(spectra))
        by_length = (self._ripple_lengths @ folded.reshape(N_BANDS, -1)).reshape(
            len(LENGTHS), -1, len(spectra)
        )
        return np.asarray((near @ by_length).sum(axis=0).T)

    def _colours(self, near: Floats) -> Complexes:
        """gain + colour, (n_points, n_knots · n_nodes), with the knots grouped by their kernel."""
        parts = [_times(near[length], part) for length, _, part in self._by_length]
        return np.asarray(np.concatenate(parts, axis=1) + self._gain.ravel())
