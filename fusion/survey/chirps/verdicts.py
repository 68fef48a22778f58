"""What can go wrong with a chirp walk, each with what to do about it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fusion.survey.chirps import breaks
from fusion.survey.chirps.adjustment import Fit
from fusion.survey.chirps.node_terms import NodeTerms
from fusion.survey.chirps.numbering import Stretch
from fusion.survey.chirps.quality import Errors, sense, spreads_m
from node.features.chirps import INTERVAL_S
from node.support.arrays import Floats

Code = Literal[
    "few-nodes",
    "quiet",
    "node-quiet",
    "mono",
    "short",
    "gap",
    "lost-audio",
    "line",
    "small",
    "not-round",
    "not-level",
    "echo",
    "uncertain",
]
MENDED_BY_WALKING_ON: tuple[Code, ...] = "short", "line", "small", "not-round", "uncertain"

FEWEST_NODES = 3
SHORTEST_S = 20.0
LEAST_HEARD = 0.5  # of the walk's chirps, by every microphone
FEW_CHIRPS = 12  # in a rhythm of their own, which may be chance or a stumble as the sound starts
SAME_SIGNAL_M = 0.002
NARROWEST_M, SMALLEST_M = 0.25, 0.45  # of the path's spreads: a lap of about 0.6 m by 1.1 m
MOST_WANDER_M = 0.25  # of the phone's height, RMS
OFF_RANGE_M, OFF_LINK_M = 0.06, 0.012  # from the fit, beyond which an arrival is not the direct sound's
NEAR_ECHO_M = 1.0
LEAST_OF_ALL, LEAST_OF_NEAR = 0.4, 0.78  # the direct sound's share of the chirps, and of the near arrivals
MOST_EARLY = 0.015  # nothing outruns the direct sound, so early chirps show that an echo was fitted
MOST_ERROR_M, MOST_ERROR_DEG = 0.09, 1.5  # to be expected of any one node


class Problem(NamedTuple):
    """text: what is wrong and what to do, in whole sentences."""

    code: Code
    text: str
    node: str | None = None


TOO_LARGE = Problem("uncertain", "The chirps fit no room. Spread the nodes round one room, and walk again.")


def few_nodes(count: int) -> Problem:
    return Problem(
        "few-nodes",
        f"A chirp walk needs nodes at {FEWEST_NODES} or more places, and has {count}. Add a node on another "
        "side of the room, or calibrate at points.",
    )


def _gap(at_s: float) -> Problem:
    return Problem(
        "gap",
        f"The sound broke off about {at_s:.0f} s into the walk. Keep the phone's screen on and unlocked, "
        "silence calls and notifications, and walk again.",
    )


def _lost_audio(node: str) -> Problem:
    return Problem(
        "lost-audio",
        f"{node} lost some of its audio during the walk. Walk again. If it happens again, stop other "
        "programs on that node, and check it with `roomprint doctor`.",
        node,
    )


def of_hearing(heard: Mapping[str, Sequence[Stretch]]) -> list[Problem]:
    """Whether every node heard one unbroken sound, for long enough."""
    broken = {node: own for node, own in heard.items() if len(own) > 1 and len(own[1].numbers) > FEW_CHIRPS}
    if len(broken) > len(heard) / 2:
        first = min(next(iter(broken.values())), key=lambda stretch: stretch.start_s)
        return [_gap(first.n_played * INTERVAL_S)]
    if broken:
        return [_lost_audio(node) for node in broken]
    n_played = max((own[0].n_played for own in heard.values() if own), default=1)
    shares = {
        node: np.isfinite(own[0].ranges_m).sum(axis=0) / n_played if own else np.zeros(1)
        for node, own in heard.items()
    }
    quiet = {node: own for node, own in shares.items() if own.min() < LEAST_HEARD}
    if len(quiet) > len(heard) / 2:
        text = (
            "The nodes heard too few of the chirps. Turn the phone's volume up, switch its silent mode and "
            "any headphones off, keep its loudspeaker uncovered and the room quiet, and walk again."
        )
        return [Problem("quiet", text)]
    if (seconds := n_played * INTERVAL_S) < SHORTEST_S:
        text = (
            f"The chirps were heard for only {seconds:.0f} s. Walk for 40 s with the sound playing, and keep "
            "the phone's screen unlocked."
        )
        return [Problem("short", text)]
    return [
        Problem(
            "node-quiet",
            f"Microphone {own.argmin() + 1} of {node} heard only {own.min():.0%} of the chirps. Uncover it "
            "or check its wiring, and walk again."
            if own.max() >= LEAST_HEARD
            else f"{node} heard only {own.max():.0%} of the chirps. Check that it listens throughout, move "
            "it into view or leave it out, turn the phone's volume up, and walk again.",
            node,
        )
        for node, own in quiet.items()
    ]


def of_ranges(nodes: Mapping[str, NodeTerms]) -> list[Problem]:
    """What shows in the nodes' ranges side by side, before any fit."""
    if (at_s := breaks.silence_s(nodes.values())) is not None:
        return [_gap(at_s)]
    return [
        Problem(
            "mono",
            f"Two channels of {name} carry the same signal. Set its sound card or recorder to stereo, and "
            "walk again.",
            name,
        )
        for name, node in nodes.items()
        for apart in [np.abs(np.diff(node.ranges_m, axis=1))]
        if ((apart < SAME_SIGNAL_M).sum(axis=0) > 0.95 * np.isfinite(apart).sum(axis=0)).any()
    ]


def of_fit(nodes: Mapping[str, NodeTerms], fit: Fit, errors: Errors) -> list[Problem]:
    """Only the first kind of problem that is found, since it may well cause the others."""
    along_m, across_m = spreads_m(fit.path)
    if along_m < SMALLEST_M:
        return [Problem("small", "The phone hardly moved. Walk round all of the area where people talk.")]
    if across_m < NARROWEST_M:
        text = "The walk was nearly a straight line. Walk clockwise round where people talk, and then across."
        return [Problem("line", text)]
    if jump := breaks.jump_in(list(nodes.values()), fit):
        sizes_m = np.abs(jump.sizes_m)
        is_common = np.median(sizes_m) > sizes_m.max() / 2
        return [_gap(jump.at_s) if is_common else _lost_audio(list(nodes)[sizes_m.argmax()])]
    each = zip(nodes.items(), fit.states, strict=True)
    if misfits := [one for (name, node), state in each if (one := _misfit(name, node, fit.path, state))]:
        return misfits
    if fit.path[:, 2].std() > MOST_WANDER_M:
        return [
            Problem("not-level", "The phone rose and sank. Hold it level with your mouth, and walk again.")
        ]
    if not sense(fit.path):
        text = (
            "The walk never went round, so the map may be mirrored. Walk clockwise round where people talk."
        )
        return [Problem("not-round", text)]
    return [
        Problem(
            "uncertain",
            f"{name} is known only to about {place_m:.2f} m and {angle_deg:.1f}°. Walk for longer, and "
            "nearer to it. If that does not help, spread the nodes round the room, or add one.",
            name,
        )
        for name, place_m, angle_deg in zip(nodes, *errors, strict=True)
        if not (place_m <= MOST_ERROR_M and angle_deg <= MOST_ERROR_DEG)
    ]


def _misfit(name: str, node: NodeTerms, path: Floats, state: Floats) -> Problem | None:
    residuals = node.residuals(path, state)
    ranges = residuals[:, ~node.is_link]
    # A far echo does no harm, since it cannot be taken for the direct sound. A near one bends the map.
    near = node.measured & ((np.abs(ranges) > NEAR_ECHO_M) @ np.abs(node.measures).T == 0)
    direct = (near & (np.abs(residuals) < np.where(node.is_link, OFF_LINK_M, OFF_RANGE_M))).sum(axis=0)
    least = np.maximum(LEAST_OF_ALL * len(path), LEAST_OF_NEAR * near.sum(axis=0))
    if (direct >= least).all() and node.early(path, state).mean() <= MOST_EARLY:
        return None
    return Problem(
        "echo",
        f"{name} heard echoes in place of the direct sound, or it moved. Put it where it can see the whole "
        "walk, hold the phone away from your body, turn its volume up, and walk again.",
        name,
    )
