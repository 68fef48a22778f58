"""Who spoke when, from the evidence alone. Talkers are clusters in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fusion.meetings.merging import people
from fusion.meetings.signatures import FRAME_S, Evidence, likeness
from fusion.meetings.viterbi import best_path
from node.support.arrays import Bools, Floats

MOST_SIGNATURES = 36  # someone who changes their posture has several
LEAD_S, TAIL_S = 0.1, 0.1  # a turn's first and last sounds are too faint to leave evidence
MOST_SEEDS = 1000  # windows among which the densest is sought


class Scale(NamedTuple):
    """Evidence is clustered in windows of `frames`, one every `stride`, less the `faint` share of them.

    It takes `fewest` windows to make a talker, and `least_share` of all.
    """

    frames: int
    stride: int
    faint: float
    fewest: int
    least_share: float


@dataclass(frozen=True)
class Tuning:
    """Amounts of a signature are in units of a typical frame of speech."""

    # Short windows part those who always speak at once. Long ones tell a rare talker from stray sounds.
    scales: tuple[Scale, ...] = (Scale(2, 2, 0.3, 2, 0.15), Scale(7, 3, 0.0, 3, 0.001))
    alike: float = 0.8  # the cosine between two windows of one seat
    unexplained: float = 0.5  # a window with this share of its energy left may start a talker
    one_seat: float = 0.75  # the cosine between two signatures of one person, once they are blurred
    blur_cells: float = 1.0
    heard: float = 0.08  # an amount that speaks neither for nor against someone
    leak: float = 0.14  # it rises by this share of the others' amounts
    most_for: float = 2.0  # what one frame can count for someone, against 1 for a frame without them
    masked: float = 0.5  # what such a frame counts against them while another speaks
    change_cost: float = 2.0  # of a turn's start or end, so a pause of twice this many frames ends a turn


@dataclass(frozen=True)
class Talkers:
    """speaking: (n_talkers, n_frames), in the order in which they first speak.
    explained: the share of the evidence that their signatures account for.
    """

    speaking: Bools
    explained: float


def find_talkers(
    frames: Evidence, speech: Bools, count: int | None = None, tuning: Tuning = Tuning()
) -> Talkers:
    """speech: per frame. count: how many there are, if that is known."""
    signatures = np.zeros((0, *frames.curves.shape[1:]), np.float32)
    for scale in tuning.scales:
        windows = _windows(frames, speech, scale)
        fewest = max(scale.fewest, round(scale.least_share * len(windows)))
        signatures = _with_more(signatures, windows, fewest, tuning)
    if count and len(signatures) < count:  # then less will do
        lenient = replace(tuning, unexplained=tuning.unexplained / 3)
        signatures = _with_more(signatures, windows, 1, lenient, count)
    if not len(signatures):
        return Talkers(np.zeros((0, len(frames)), bool), 0.0)
    amounts = frames.shares(signatures)[0]
    amounts *= speech[:, None] / (np.median(amounts[speech].sum(axis=1)) + 1e-9)
    groups = _people(signatures, FRAME_S * amounts.sum(axis=0), count, tuning)
    speaking = _speaking(np.array([amounts[:, group].sum(axis=1) for group in groups]), tuning)
    speaking = speaking[speaking.any(axis=1)]
    return Talkers(
        speaking[np.argsort(speaking.argmax(axis=1))], 1 - float(windows.shares(signatures)[1].mean())
    )


def _people(signatures: Floats, speech_s: Floats, count: int | None, tuning: Tuning) -> list[list[int]]:
    blurred = gaussian_filter1d(signatures, tuning.blur_cells)
    alike = np.array([[likeness(one, other) for one in blurred] for other in blurred]) - tuning.one_seat
    # One voice between two postures is shared among both, so speaking together says nothing here.
    return people(np.diag(speech_s), alike, count)


def _windows(frames: Evidence, speech: Bools, scale: Scale) -> Evidence:
    """Those of speech that have the most evidence, at unit length."""
    size = scale.frames

    def total(start: int) -> Floats:
        return np.asarray(frames.curves[start : start + size].sum(axis=0, dtype=np.float32))

    starts = np.array(
        [k for k in range(0, len(frames) - size + 1, scale.stride) if speech[k : k + size].mean() > 0.5], int
    )
    lengths = np.array([np.linalg.norm(total(k)) for k in starts])
    counts = np.maximum(frames.live[starts].sum(axis=1), 1)
    kept = np.sort(np.argsort(lengths / np.sqrt(counts))[int(scale.faint * len(starts)) :])
    curves = np.zeros((len(kept), *frames.curves.shape[1:]), np.float16)
    for row, k in enumerate(kept):
        curves[row] = total(starts[k]) / (lengths[k] + 1e-9)
    return Evidence(curves, frames.live[starts[kept]])


def _with_more(
    found: Floats, windows: Evidence, fewest: int, tuning: Tuning, most: int = MOST_SIGNATURES
) -> Floats:
    """Take the densest cluster, drop all that the clusters so far explain together, and repeat.

    Two who overlap make no third, since the sum of their signatures explains them.
    """
    free = np.ones(len(windows), bool)
    while len(found) < most:
        rows = np.flatnonzero(free & (windows.shares(found)[1] > tuning.unexplained))
        if len(rows) < fewest:
            break
        stride = -(-len(rows) // MOST_SEEDS)
        seeds = windows.curves[rows[::stride]].reshape(len(rows[::stride]), -1).astype(np.float32)
        cosines = seeds @ seeds.T
        densest = np.maximum(cosines - tuning.alike, 0).sum(axis=1).argmax()
        members = rows[::stride][cosines[densest] > tuning.alike]
        if len(members) < max(fewest / stride, min(fewest, 2)):
            break
        found, free[members] = np.concatenate([found, windows.mean(members)[None]]), False
    return found


def _speaking(amounts: Floats, tuning: Tuning) -> Bools:
    """amounts: (n_talkers, n_frames)."""
    others = amounts.sum(axis=0) - amounts
    scores = np.minimum(amounts / (tuning.heard + tuning.leak * others) - 1, tuning.most_for)
    scores[(scores < 0) & (others > 3 * tuning.heard)] *= tuning.masked
    silent = np.zeros(amounts.shape[1])
    return np.array([best_path(np.column_stack([silent, own]), tuning.change_cost) == 1 for own in scores])


def spans_of(speaking: Bools) -> list[tuple[int, float, float]]:
    """Each turn's talker, from 1, and its start and end in seconds. They are in the order of their starts."""
    edges = [np.flatnonzero(np.diff(own, prepend=False, append=False)).reshape(-1, 2) for own in speaking]
    spans = [
        (
            k,
            round(max(start * FRAME_S - LEAD_S, 0), 3),
            round(min(end * FRAME_S + TAIL_S, FRAME_S * speaking.shape[1]), 3),
        )
        for k, own in enumerate(edges, 1)
        for start, end in own.tolist()
    ]
    return sorted(spans, key=lambda span: span[1])
