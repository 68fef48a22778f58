"""What the networks are trained for. Evidence is judged by its sums over time, as its users take them."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter
from torch import Tensor, nn
from torch.nn import functional

from node.features.evidence import N_DELAYS, RANGE_DIFFERENCES_M
from node.features.step import STEP_S
from node.support.arrays import Bools, Floats
from trainers.export import Memory
from trainers.scenes.mixer import N_STEPS, Scene

KEEPS = (0.6, 0.85, 0.97, 1.0)  # per step, by each sum
STRIDES = (2, 4, 16, 32)  # steps between the judgements of each sum: neighbours would say the same
PLACE_WEIGHTS = (0.8, 1.0, 0.6, 0.3)
PRESENCE_WEIGHTS = (0.25, 0.5, 0.2, 0.0)
PATH_WEIGHTS = (1.0, 2.0, 1.0, 0.0)  # of sums that follow a walker, as a tracker's do
STILL_WEIGHT = 0.25  # in the shortest sum, where it would pay to repeat what earlier steps have said
LATENCY_S = 0.02  # from a step's middle back to when its sound left the mouth
LOUDSPEAKER_WEIGHT = 3.0  # steady noise is judged only in the two long sums
ODDS_AGAINST = 16.0  # of a talker at a delay, before any evidence
QUIET_WEIGHT = 5.0  # on the square of the evidence while nobody talks
WIRING_WEIGHT = 3.0  # on its square, where positive, round the zero delay of what the wiring adds
NOISE_WEIGHT = 3.0  # the same, round the delay of a sound that is no voice
LASTING_WEIGHT = 5.0  # in imitation, on the errors' mean over a second
CLEAR, FAINT = 0.06, 0.003  # of a talker's mean power
HOLD_STEPS = 5  # speech counts for this long after a sound, which bridges stops and unvoiced sounds
FALSE_ALARM_COST = 2.5  # in a room where nobody talks, against any mistake around speech

# Sums are judged on a grid twice as fine, so that a peak may lie between cells.
_HALVES = np.arange(2 * N_DELAYS - 1) / 2
_REFINE = CubicSpline(np.arange(N_DELAYS), np.eye(N_DELAYS))(_HALVES)
_FINE_M = _REFINE @ RANGE_DIFFERENCES_M
_CELLS_M = np.gradient(_FINE_M)
_OFFSETS = np.linspace(-0.24, 0.24, 33)  # from a walker's path, in widths of the pair
# The sums that are judged: which of KEEPS each is, and its last step.
_KIND, _STEP = np.array(
    [(kind, step) for kind, stride in enumerate(STRIDES) for step in range(stride - 1, N_STEPS, stride)]
).T
_AGES = _STEP[:, None] - np.arange(N_STEPS)
_SUMS = np.where(_AGES >= 0, np.array(KEEPS)[_KIND, None] ** np.abs(_AGES), 0).astype(np.float32)
_SUMS[_SUMS < 1e-6] = 0


class Truth(NamedTuple):
    """After an axis for the scene, as in the comments."""

    prior: Tensor  # (n_fine,): the probability of each delay, given the pair's width
    place: Tensor  # (n_talkers, n_sums): a talker's delay, as an index into the fine grid
    reach: Tensor  # (n_talkers, n_sums): how many fine cells round it are the talker's own
    clear: Tensor  # (n_talkers, n_sums): how far the sum should show the talker, from 0 to 1
    placed: Tensor  # (n_talkers, n_sums): the same, times how much the talker's delay in it matters
    faint: Tensor  # (n_talkers, n_sums): how far it may
    judged: Tensor  # (n_sums,): whether presence is judged
    quiet: Tensor  # (n_steps,): whether the evidence should be zero
    barred: Tensor  # (n_steps, N_DELAYS): the cost of evidence where only the wiring or a noise could give it
    path: Tensor  # (n_steps, n_offsets): the first talker's delay plus each offset, in the fine grid
    followed: Tensor  # (n_sums,): how far the sum along that path should show a walker
    speaking: Tensor  # (n_steps,)
    speech_cost: Tensor  # (n_steps,)


def truth_of(scene: Scene) -> Truth:
    return Truth(*(torch.tensor(part[None], dtype=torch.float32) for part in _truth(scene)))


def _lately(sounding: Bools, first: int, last: int) -> Bools:
    return np.asarray(lfilter(1.0 * (np.arange(last + 1) >= first), 1, sounding) > 0)


def _in_fine_grid(range_differences_m: Floats) -> Floats:
    return np.asarray(np.interp(range_differences_m, _FINE_M, np.arange(len(_FINE_M))))


def _truth(scene: Scene) -> tuple[Floats, ...]:
    powers, delays = scene.powers * (not scene.broken), scene.range_differences_m
    # A little of the prior lies beyond the width, so that no false peak goes unpunished there.
    prior = _CELLS_M * (0.03 + 0.97 * np.clip((1.02 * scene.width_m - np.abs(_FINE_M)) / _CELLS_M + 1, 0, 1))
    sounding = np.clip(powers / CLEAR, 1e-6, 1)
    heard = sounding @ _SUMS.T
    mean_m = (sounding * delays) @ _SUMS.T / heard
    blur_m = np.sqrt(np.maximum((sounding * delays.astype(float) ** 2) @ _SUMS.T / heard - mean_m**2, 0))
    now_m = np.interp(np.arange(N_STEPS) - LATENCY_S / STEP_S, np.arange(N_STEPS), delays[0])
    mean_m[0, _KIND == 0] = now_m[_STEP[_KIND == 0]]
    place, path = _in_fine_grid(mean_m), _in_fine_grid(now_m[:, None] + _OFFSETS * scene.width_m)
    cell_m = np.interp(mean_m, _FINE_M, _CELLS_M)
    reach = 2 + (0.004 + 0.03 * scene.width_m + 1.5 * blur_m) / cell_m
    walks = np.ptp(delays, axis=1, keepdims=True) > 0
    smeared = walks & (_KIND >= 2)
    clear = np.clip(heard * np.array([0.6, 0.3, 0.1, 0.05])[_KIND] - 0.1, 0, 1)
    followed, clear = clear[0] * walks[0], clear * ~smeared
    placed = clear * np.where(walks | (_KIND > 0), 1, STILL_WEIGHT)
    if scene.loudspeaker:
        placed *= LOUDSPEAKER_WEIGHT * (_KIND >= 2)
    judged = ~(smeared.any(axis=0) | scene.loudspeaker)
    quiet = ~_lately(powers.max(axis=0) > FAINT, 0, 2)
    talker_m, noise_m = (
        np.abs(some[..., None] - RANGE_DIFFERENCES_M).min(axis=0, initial=1)
        for some in (np.where(_lately(powers > FAINT, 0, 2), delays, np.inf), scene.noise_differences_m)
    )
    peak_m = 0.008 + 1.5 * np.gradient(RANGE_DIFFERENCES_M)
    barred = WIRING_WEIGHT * (scene.interference & (np.abs(RANGE_DIFFERENCES_M) < 0.03) & (talker_m > 0.025))
    barred += NOISE_WEIGHT * ((noise_m < peak_m) & (talker_m > 1.5 * peak_m))
    faint = np.clip(3 * heard, 0, 1)
    return (
        prior / prior.sum(),
        place,
        reach,
        clear,
        placed,
        faint,
        judged,
        quiet,
        barred,
        path,
        followed,
        *_speech(scene),
    )


def _speech(scene: Scene) -> tuple[Bools, Floats]:
    """Faint sounds, the first steps of speech and the last of its hold may go either way."""
    power = scene.powers.max(axis=0) * (not scene.loudspeaker)
    speaking, silent = _lately(power > CLEAR, 1, HOLD_STEPS - 1), ~_lately(power > FAINT, 0, HOLD_STEPS)
    cost = (speaking | silent) * (1.0 if power.any() else FALSE_ALARM_COST)
    # A scene starts with the echoes of its own end.
    cost[:HOLD_STEPS] *= speaking[:HOLD_STEPS] | (not power[-HOLD_STEPS:].any())
    return speaking, cost


class EvidenceLoss(nn.Module):
    """Steps err alike, so a long sum overstates. Each sum but the one that keeps 0.85 has a learned scale."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scales = nn.Parameter(torch.tensor([0.3, 0.0, -0.6, -1.0]))
        self._sums, self._kind = torch.from_numpy(_SUMS), torch.from_numpy(_KIND)
        self._refine = torch.tensor(np.where(np.abs(_REFINE) > 1e-5, _REFINE, 0).T, dtype=torch.float32)
        shares = np.array(STRIDES)[_KIND] / N_STEPS
        self._place_weights = torch.tensor(np.array(PLACE_WEIGHTS)[_KIND] * shares, dtype=torch.float32)
        self._path_weights = torch.tensor(np.array(PATH_WEIGHTS)[_KIND] * shares, dtype=torch.float32)
        self._presence_weights = torch.tensor(np.array(PRESENCE_WEIGHTS)[_KIND] * shares, dtype=torch.float32)

    def _path_loss(self, evidence: Tensor, truth: Truth) -> Tensor:
        """Cross-entropy over offsets from a walker's path. Evidence that is stale peaks behind it."""
        fine, below = evidence @ self._refine, truth.path.long().clamp(max=len(_FINE_M) - 2)
        along = torch.lerp(fine.gather(2, below), fine.gather(2, below + 1), truth.path - below)
        sums = (self._sums @ along) * self.scales()[self._kind, None]
        surprise = -sums.log_softmax(dim=2)[..., len(_OFFSETS) // 2] - np.log(len(_OFFSETS))
        return ((surprise * truth.followed) @ self._path_weights).mean()

    def scales(self) -> Tensor:
        return (self.log_scales * torch.tensor([1.0, 0.0, 1.0, 1.0])).exp()

    def forward(self, evidence: Tensor, truth: Truth) -> dict[str, Tensor]:
        """evidence: (n_scenes, N_STEPS, N_DELAYS)."""
        sums = (self._sums @ evidence @ self._refine) * self.scales()[self._kind, None]
        apart = (torch.arange(sums.shape[2]) - truth.place[..., None]).abs()
        at_talker = ((1 - apart).clamp(min=0) * sums[:, None]).sum(dim=3)
        free = 1 - truth.faint[..., None] * (2 - 1.5 * apart / truth.reach[..., None]).clamp(0, 1)

        # Where is each talker? Cross-entropy, less the prior's, over the delays that no other talker holds.
        others = free.roll(1, dims=1) * free.roll(2, dims=1)
        rivals = torch.maximum(others, (3 - apart).clamp(1e-4, 1)) * truth.prior[:, None, None]
        top = sums.detach().amax(dim=2, keepdim=True)
        total = (rivals * (sums - top).clamp(min=-60).exp()[:, None]).sum(dim=3).log() + top[:, None, :, 0]
        place = ((total - at_talker) * truth.placed).sum(dim=1)

        # Is there a talker at each delay? With nobody talking, the best answer is to be zero.
        odds = float(np.log(ODDS_AGAINST))
        found = (functional.softplus(odds - at_talker) * truth.clear).sum(dim=1)
        nobody = 1 - truth.faint.amax(dim=1)[..., None]
        false = functional.softplus(sums - odds) - nobody * sums / (1 + ODDS_AGAINST)
        false = ODDS_AGAINST * (false * free[:, 0] * others[:, 0] * truth.prior[:, None]).sum(dim=2)
        return {
            "place": (place @ self._place_weights).mean(),
            "path": self._path_loss(evidence, truth),
            "presence": (((found + false) * truth.judged) @ self._presence_weights).mean(),
            "barred": (evidence.relu().square() * truth.barred).sum(dim=2).mean(),
            "quiet": ((QUIET_WEIGHT * truth.quiet + 0.003) * evidence.square().mean(dim=2)).mean(),
        }


def speech_loss(odds: Tensor, truth: Truth) -> Tensor:
    return functional.binary_cross_entropy_with_logits(odds, truth.speaking, truth.speech_cost)


def imitation_loss(evidence: Tensor, odds: Tensor, taught_evidence: Tensor, taught_odds: Tensor) -> Tensor:
    """Against another network's outputs. Errors that last count most, as do those near a peak."""
    errors = (evidence.asinh() - taught_evidence.asinh()) * (0.5 + (2 * taught_evidence).sigmoid())
    lasting = Memory().averaged(errors, KEEPS[2])
    speech = functional.mse_loss(odds.sigmoid(), taught_odds.sigmoid())
    return errors.square().mean() + LASTING_WEIGHT * lasting.square().mean() + speech
