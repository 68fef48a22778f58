"""Finding the best fit with nothing to start from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import signal
from scipy.ndimage import median_filter

from fusion.core.space import lattice
from fusion.survey.chirps.adjustment import Adjustment, Fit, Noise
from fusion.survey.chirps.doppler import without_doppler
from fusion.survey.chirps.node_terms import NodeTerms, microphones_in, placed
from fusion.survey.chirps.numbering import STRIDE_M
from node.support.arrays import Floats

# The loss is narrowed by stages, so that a poor start does not make outliers of good arrivals. At first it
# leans towards the earliest arrivals, since an echo is always late.
ROUGH, FAIR = Noise(0.2, 0.05, 0.02), Noise(0.05, 0.02, 0.006)
FINE, FINAL = Noise(0.022, 0.014, 0.003), Noise(0.014, 0.014, 0.002)
STRETCHES = (0.0, 0.0), (0.4, 0.0), (-0.2, 0.35), (-0.2, -0.35)  # of the first guess, three ways
BELOW_M = 0.5  # where a node is first looked for: at the phone's own height, nothing would move it off
BEYOND_M, N_CELLS = 3.0, 30  # of the grid on which it is looked for, about the path
NEIGHBOURS = 8  # chirps to either side that can show an arrival to be an echo


def best_fit(nodes: Sequence[NodeTerms]) -> tuple[Adjustment, Fit]:
    """Also returns what it is the fit of, whose nodes have no Doppler shift."""
    adjustment = Adjustment(nodes)
    starts = (adjustment.refined(guess, ROUGH, 12) for guess in _guesses(nodes))
    fit = min((adjustment.refined(start, FAIR, 12) for start in starts), key=lambda one: one.cost)
    each = zip(nodes, fit.states, strict=True)
    adjustment = Adjustment([without_doppler(node, fit.path, state) for node, state in each])
    fit = adjustment.refined(fit, FINE, 15)
    # A node above the phone sounds almost like one below it. Only the phone's own rising and sinking tells.
    for _ in range(2):
        before = fit
        for n in range(len(fit.states)):
            flipped = [_flipped(state) if k == n else state for k, state in enumerate(fit.states)]
            trial = adjustment.refined(replace(fit, states=flipped), FINE, 10)
            fit = trial if trial.cost < fit.cost else fit
        if before.cost - fit.cost < 1:
            break
    return adjustment, adjustment.refined(fit, FINAL, 30)


def _flipped(state: Floats) -> Floats:
    """On the other side of the phone's height, and clear of it."""
    flipped = state.copy()
    heights = microphones_in(flipped)[:, 2]
    height = heights.mean()
    heights[:] = height - heights - np.copysign(max(abs(height), BELOW_M / 2), height)
    return flipped


def _guesses(nodes: Sequence[NodeTerms]) -> Iterator[Fit]:
    """From afar, a range is a coordinate along the line of sight, and a link's difference is one across it.

    So the two principal components of them all are the path, though stretched in some direction.
    """
    ranges, differences = [_direct_ranges(node) for node in nodes], [_differences(node) for node in nodes]
    along = signal.detrend(np.hstack([own for groups in ranges for own in groups.values()]), axis=0)
    across = np.hstack(differences)
    across = (across - across.mean(axis=0)) / (across.std(axis=0) + 1e-3) * along.std() / 2
    components = np.linalg.svd(np.hstack([along, across]), full_matrices=False)[0][:, :2]
    # A line of sight has unit length, which gives the stretch. Too few of them leave the path round.
    a, b = along.T @ components[:, 0], along.T @ components[:, 1]
    size = np.mean(a**2 + b**2) + 1e-9
    rows = np.vstack([np.column_stack([a**2, b**2, 2 * a * b]) / size, [0.2, -0.2, 0], [0, 0, 0.4]])
    xx, yy, xy = np.linalg.lstsq(rows, np.append(np.ones(len(a)), [0, 0]))[0]
    values, vectors = np.linalg.eigh([[xx, xy], [xy, yy]])
    flat = components @ vectors * np.sqrt(size / values.clip(0.2, 5))
    for wide, skew in STRETCHES:
        path = np.pad(flat @ [[1 + wide, skew], [skew, 1 - wide]], ((0, 0), (0, 1)))
        yield Fit(path, [_state(path, *own) for own in zip(nodes, ranges, differences, strict=True)])


def _direct_ranges(node: NodeTerms) -> dict[int, Floats]:
    """Of each group, by its leader, (n_chirps, 1), with echoes and missed chirps bridged.

    An echo is farther than a walker could have gone from some chirp shortly before or after.
    """
    found, strides = {}, STRIDE_M * np.abs(np.arange(-NEIGHBOURS, NEIGHBOURS + 1))
    for leader, nearest in node.nearest_m.items():
        smooth = bridged(node.times_s, nearest)
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(smooth, NEIGHBOURS, "edge"), len(strides))
        direct = np.where(smooth <= (windows + strides).min(axis=1), smooth, np.nan)
        found[leader] = bridged(node.times_s, direct)[:, None]
    return found


def _differences(node: NodeTerms) -> Floats:
    """Along each link, (n_chirps, n_links)."""
    links = [bridged(node.times_s, own, 5) for own in node.differences_m.T]
    return np.array(links).reshape(-1, len(node.times_s)).T


def bridged(times_s: Floats, values: Floats, median_of: int = 3) -> Floats:
    known = np.isfinite(values)
    return np.asarray(np.interp(times_s, times_s[known], median_filter(values[known], median_of)))


def _state(path: Floats, node: NodeTerms, ranges: dict[int, Floats], differences: Floats) -> Floats:
    """Each group is put in the cell of a grid that fits its ranges best. Its links then fit linearly."""
    low, high = path[:, :2].min(axis=0) - BEYOND_M, path[:, :2].max(axis=0) + BEYOND_M
    cells = np.insert(lattice(low, high, np.full(2, N_CELLS)).reshape(-1, 2), 2, -BELOW_M, axis=1)
    distances = np.sqrt(sum(np.square(path[:, k, None] - cells[:, k]) for k in range(3)))
    to_clock = np.linalg.pinv(node.clock_terms)
    microphones, clocks = np.empty((len(node.leaders), 3)), []
    for leader, own in ranges.items():
        each_clock = to_clock @ (own - distances)
        best = np.abs(own - distances - node.clock_terms @ each_clock).sum(axis=0).argmin()
        microphones[node.leaders == leader] = cells[best]
        clocks.append(each_clock[:, best])
    for m, own in zip(node.links.argmax(axis=1), differences.T, strict=True):
        ways = microphones[m] - path
        microphones[m, :2] += np.linalg.lstsq(ways[:, :2] / np.linalg.norm(ways, axis=1)[:, None], own)[0]
    return np.append(placed(node.shape, microphones) if node.shape else microphones, np.mean(clocks, axis=0))
