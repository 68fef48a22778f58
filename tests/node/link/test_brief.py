import numpy as np
import pytest

from node.audio.files import read_audio
from node.features.extractor import Extractor
from node.features.shapes import pairs_of
from node.features.step import STEP_SAMPLES
from node.link.brief import BriefPacker, index_of, unpack_brief
from node.link.messages import Brief, decode_from_node, encode
from node.link.packing import BadValues

PAIRS = pairs_of("n", ())


def sent(audio):
    """The full steps of the audio, and the messages that a node sends in their place."""
    steps, packer = list(Extractor().push(audio)), BriefPacker(PAIRS)
    pieces = audio[: len(steps) * STEP_SAMPLES].reshape(len(steps), STEP_SAMPLES, 2)
    return steps, [encode(packer.pack(k, k, [step], pieces[k])) for k, step in enumerate(steps)]


def test_brief_steps_keep_the_evidence_and_hold_spectra_only_per_half_second(small_room):
    steps, messages = sent(read_audio(small_room / "walk.wav")[: 64 * STEP_SAMPLES, :2])
    brief = [unpack_brief(decode_from_node(data), PAIRS)[0] for data in messages]
    assert [k for k, step in enumerate(brief) if step.weight.any() or step.cross.any()] == [15, 31, 47, 63]
    for full, short in zip(steps, brief, strict=True):
        assert np.array_equal(full.evidence, short.evidence)
        assert (short.speech, short.level_db) == pytest.approx((full.speech, round(full.level_db)), abs=0.002)
    np.testing.assert_allclose(brief[31].cross, sum(step.cross for step in steps[15:31]), atol=0.25)
    np.testing.assert_allclose(brief[31].weight, sum(step.weight for step in steps[15:31]), atol=0.2)
    assert sum(map(len, messages)) < 170 * len(messages)


def test_a_quiet_room_sends_no_spectrum_and_few_bytes():
    _, messages = sent(np.random.default_rng(0).normal(0, 1e-3, (96 * STEP_SAMPLES, 2)).astype(np.float32))
    assert not any(decode_from_node(data).sums for data in messages)
    assert np.median(list(map(len, messages))) < 12


@pytest.mark.parametrize("ahead", [-40, 0, 3])
def test_an_index_is_recovered_across_the_end_of_its_cycle(ahead):
    now = 857_000 * 65_536 + 1
    assert index_of(Brief(0, (now + ahead) % 65_536, b""), now) == now + ahead


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ((b"x",), "malformed"),
        ((b"xx", bytes(111)), "malformed"),
        ((b"xx", b"\x80" * 112), "out-of-range"),
        ((b"xx", b"", bytes(659)), "malformed"),
        ((b"xx", b"", b"\x7f" * 660), "out-of-range"),
    ],
)
def test_impossible_values_are_refused(parts, reason):
    with pytest.raises(BadValues) as refusal:
        unpack_brief(Brief(0, 0, *parts), PAIRS)
    assert refusal.value.reason == reason


def test_sums_that_were_prepared_between_steps_are_the_same(small_room):
    audio = read_audio(small_room / "walk.wav")[: 48 * STEP_SAMPLES, :2]
    (steps, messages), packer, had_work = sent(audio), BriefPacker(PAIRS), []
    for k, samples in enumerate(audio.reshape(-1, STEP_SAMPLES, 2)):
        had_work += [k] * packer.has_work
        packer.prepare()
        assert not packer.has_work and encode(packer.pack(k, k, [steps[k]], samples)) == messages[k]
    assert had_work == [15, 31, 47]
