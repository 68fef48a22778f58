import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from node.link.clock import ClockOffset


@given(st.floats(-1e9, 1e9), st.floats(-200e-6, 200e-6), st.integers(0, 100))
def test_the_true_offset_is_always_within_the_uncertainty(offset, drift, seed):
    rng, clock = np.random.default_rng(seed), ClockOffset()
    for sent in np.arange(0, 30, 0.25):
        out, back = rng.exponential(0.02, 2)
        clock.observe(sent, (sent + out) * (1 + drift) + offset, sent + out + back)
        assert abs(clock.offset_s - offset - drift * (sent + out)) <= clock.uncertainty_s + 1e-4


def test_jitter_of_20_ms_leaves_an_error_under_10_ms():
    rng, clock, errors = np.random.default_rng(1), ClockOffset(), []
    for sent in np.arange(0, 120, 0.25):
        out, back = np.maximum(rng.normal(0.05, 0.02, 2), 0)
        clock.observe(sent, sent + out + 7, sent + out + back)
        errors.append(abs(clock.offset_s - 7))
    assert np.percentile(errors[40:], 95) < 0.010


def test_a_stalled_reply_does_not_move_the_estimate():
    clock = ClockOffset()
    clock.observe(0.0, 100.001, 0.002)
    before = clock.offset_s
    clock.observe(0.25, 100.55, 0.6)
    assert abs(clock.offset_s - before) < 1e-9


def test_a_clock_that_stood_still_is_followed_at_once():
    clock = ClockOffset()
    clock.observe(0.0, 100.001, 0.002)
    clock.observe(1.0, 41.001, 1.002)
    assert abs(clock.offset_s - 40) < 1e-6
