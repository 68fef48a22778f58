"""Trains the evidence network on scenes that are mixed as they are needed."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from node.features.evidence import steering
from node.features.graph import MOST_STEPS, Graph
from node.features.network.network import GRAPH_FILE
from node.features.network.spectra import PAST_SAMPLES, long_power, short_frames, short_spectra
from node.features.network.voice_levels import VoiceLevels
from node.features.onset_sums import OnsetSums, cross_and_weight
from node.features.step import FREQUENCIES, STEP_SAMPLES
from node.support.arrays import Floats
from trainers.evidence.cues import Cues, cues_of
from trainers.evidence.losses import EvidenceLoss, Truth, imitation_loss, speech_loss, truth_of
from trainers.evidence.network import Layers, Network
from trainers.export import Memory, exported
from trainers.fitting import fit
from trainers.remaking import loaded, save
from trainers.scenes.mixer import Mixer, Scene

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
BATCH_SCENES = 4  # of which one is new: a scene costs as much to make as to learn from
KEPT_SCENES = 1500
SPEECH_WEIGHT = 5.0
IMITATION_WEIGHT = 60.0  # the other losses are so noisy that a run of an hour would lose by them alone
ONSET_NATS = 0.104  # of correlation, for a bin of full weight at its own delay
_STEERING = steering(FREQUENCIES)


def spectra_of(audio: Floats) -> tuple[Tensor, Tensor]:
    """audio: (n_samples, 2), whole steps. Returns the network's inputs, for one pair."""
    signal = np.ascontiguousarray(np.pad(audio.T, ((0, 0), (PAST_SAMPLES, 0))), np.float32)[None]
    levels, _ = VoiceLevels(1).push(long_power(signal))
    return torch.from_numpy(short_spectra(short_frames(signal))), torch.from_numpy(levels)


def graph_of(network: Network) -> bytes:
    short, levels = spectra_of(np.random.default_rng(0).standard_normal((5 * STEP_SAMPLES, 2)))
    return exported(
        network, {"short": (short, 3), "levels": (levels, 1)}, ["evidence", "correlation", "speech"]
    )


class Example(NamedTuple):
    """taught: the evidence and the log odds of speech that the shipped graph gives, and then the
    correlation of the onset network's sums, in the unspoilt audio."""

    cues: Cues
    taught: tuple[Tensor, Tensor, Tensor]
    scene: Scene


def _example(scene: Scene) -> Example:
    short, levels = spectra_of(scene.audio)
    # The mean of what it gives either way round is a little better than each.
    both, graph = (torch.cat([short, short.flip(1)]), torch.cat([levels, levels])), Graph(GRAPH_FILE, 2)
    pieces = zip(both[0].split(MOST_STEPS, 3), both[1].split(MOST_STEPS, 1), strict=True)
    heard = [graph.push(*(part.contiguous().numpy() for part in piece)) for piece in pieces]
    evidence, _, odds = (torch.from_numpy(np.concatenate(parts, 1)) for parts in zip(*heard, strict=True))
    cross, _ = cross_and_weight(OnsetSums().push(scene.unspoilt))
    correlation = torch.from_numpy(ONSET_NATS * (cross @ _STEERING).real)[None] * (not scene.broken)
    taught = (evidence[:1] + evidence[1:].flip(2)) / 2, odds.mean(dim=0, keepdim=True), correlation
    cues = Cues(*(part.half() for part in cues_of(short, levels, Memory())))
    nothing = scene.audio[:0].copy()
    return Example(cues, taught, replace(scene, audio=nothing, unspoilt=nothing))


def _mirrored(example: Example) -> Example:
    """Swapping the channels conjugates the cross-spectra, and changes no other cue."""
    cues, (evidence, odds, correlation), scene = example
    signs = torch.tensor([1, -1], dtype=cues.slow.dtype)[:, None, None]
    return Example(
        cues._replace(phases=cues.phases * signs[..., None], slow=cues.slow * signs),
        (evidence.flip(2), odds, correlation.flip(2)),
        replace(
            scene,
            range_differences_m=-scene.range_differences_m,
            noise_differences_m=-scene.noise_differences_m,
        ),
    )


def _batches(mixer: Mixer) -> Iterator[list[Example]]:
    rng, kept = np.random.default_rng(0), deque[Example](maxlen=KEPT_SCENES)
    while True:
        kept.extend(_example(mixer.scene()) for _ in range(1 if kept else 10 * BATCH_SCENES))
        drawn = [kept[k] for k in rng.choice(len(kept), BATCH_SCENES, replace=False)]
        drawn[::2] = map(_mirrored, drawn[::2])
        yield drawn


def _joined(rows: Iterable[Iterable[Tensor]]) -> list[Tensor]:
    return [torch.cat(parts).float() for parts in zip(*rows, strict=True)]


def train(layers: Layers, mixer: Mixer, minutes: float, checkpoint: Path, rate: float) -> None:
    loss, batches = EvidenceLoss(), _batches(mixer)

    def losses() -> dict[str, Tensor]:
        cues, taught, scenes = zip(*next(batches), strict=True)
        truth = Truth(*_joined(map(truth_of, scenes)))
        taught_evidence, taught_odds, taught_correlation = _joined(taught)
        evidence, correlation, odds = layers(Cues(*_joined(cues)), Memory())
        return {
            **loss(evidence, truth),
            "speech": SPEECH_WEIGHT * speech_loss(odds, truth),
            "imitation": IMITATION_WEIGHT * imitation_loss(evidence, odds, taught_evidence, taught_odds),
            "onsets": nn.functional.mse_loss(correlation, taught_correlation),
        }

    fit(nn.ModuleDict({"network": layers, "loss": loss}), losses, minutes, checkpoint, rate)


def ship(network: Network) -> None:
    """Writes the graph that nodes run, and the weights from which it can be exported again."""
    save(network, WEIGHTS_FILE)
    GRAPH_FILE.write_bytes(graph_of(network))


def shipped() -> Network:
    return loaded(Network(), WEIGHTS_FILE)
