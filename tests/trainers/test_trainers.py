import numpy as np
import pytest
import torch

from node.audio.files import read_first_channel
from node.features.evidence import RANGE_DIFFERENCES_M
from node.features.extractor import Extractor
from node.features.graph import Graph
from node.features.network.network import GRAPH_FILE
from node.features.step import STEP_SAMPLES
from simnet.scene.voices import SHIPPED
from trainers.evidence.losses import EvidenceLoss, truth_of
from trainers.evidence.training import graph_of, shipped, spectra_of
from trainers.export import Memory
from trainers.fitting import fit
from trainers.scenes.mixer import MAX_TALKERS, N_STEPS, Scene


@pytest.fixture(scope="module")
def audio():
    sound = read_first_channel(SHIPPED / "cori.ogg")[: 40 * STEP_SAMPLES]
    return np.column_stack([sound, np.roll(sound, 3)]) + np.random.default_rng(0).normal(
        0, 0.003, (len(sound), 2)
    )


@pytest.fixture(scope="module")
def answer(audio):
    with torch.no_grad():
        return [part.numpy() for part in shipped()(*spectra_of(audio), Memory())]


@pytest.mark.parametrize("fresh", [False, True], ids=["shipped", "exported now"])
def test_the_graph_gives_in_pieces_what_pytorch_gives_at_once(audio, answer, fresh, tmp_path):
    if fresh:
        (tmp_path / "fresh.onnx").write_bytes(graph_of(shipped()))
    graph, (short, long) = Graph(tmp_path / "fresh.onnx" if fresh else GRAPH_FILE, 1), spectra_of(audio)
    pieces = [slice(0, 1), slice(1, 8), slice(8, None)]
    outputs = zip(*(graph.push(short[..., k, :].numpy(), long[:, k].numpy()) for k in pieces), strict=True)
    for parts, whole in zip(outputs, answer, strict=True):
        assert whole.std() > 0.2
        np.testing.assert_allclose(np.concatenate(parts, axis=1), whole, atol=2e-3)


def test_a_node_gives_the_network_what_it_was_trained_on(audio, answer):
    steps = Extractor(steady=True).push(audio)
    np.testing.assert_allclose(steps.evidence, answer[0][0].clip(-16, 16), atol=0.02, rtol=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_loss_is_least_for_a_peak_at_the_true_delay_even_between_cells(sign):
    powers, delays = np.zeros((2, MAX_TALKERS, N_STEPS))
    powers[0], delays[0], nothing = 1, sign * 0.0203, np.zeros((0, 2))
    scene = Scene(nothing, 0.058, powers, delays, np.zeros((0, N_STEPS)), False, False, False, nothing)
    truth = truth_of(scene)

    def loss(centre_m):
        peak = torch.tensor(np.exp(-0.5 * ((RANGE_DIFFERENCES_M - centre_m) / 0.008) ** 2)).float()
        return EvidenceLoss()(peak.expand(1, N_STEPS, -1), truth)["place"]

    best_m = min(np.arange(0.016, 0.025, 3e-4) * sign, key=loss)
    assert abs(best_m) == pytest.approx(0.0203, abs=5e-4)


def test_a_finished_run_is_read_back_from_its_checkpoint(tmp_path):
    def run(layer):
        fit(layer, lambda: {"size": layer.weight.square().sum()}, 0.005, tmp_path / "run.pt")
        return layer.weight.detach()

    first = torch.nn.Linear(4, 4)
    before = first.weight.detach().clone()
    assert run(first).norm() < before.norm()
    assert torch.equal(run(torch.nn.Linear(4, 4)), first.weight)
