import numpy as np
import pytest
from scipy.signal import lfilter

from node.features.likeness import likeness
from node.features.step import STEP_SAMPLES

RNG = np.random.default_rng(0)
VOICE = lfilter([1], [1, -0.95], RNG.standard_normal(40 * STEP_SAMPLES))
LATER = np.roll(VOICE, 3)


@pytest.mark.parametrize(
    ("second", "least", "most"),
    [
        (LATER + 50, 0.29, 0.3),
        (-LATER, -0.3, -0.29),
        (0.01 * RNG.standard_normal(len(VOICE)), -0.01, 0.01),
        (0 * VOICE, 0, 0),
        (0.3 * VOICE, 1, 1),
    ],
    ids=["sound, with an offset", "inverted", "hissing", "silent", "a copy"],
)
@pytest.mark.parametrize("gain", [1e-6, 1e-2])
def test_each_wiring_has_its_own_likeness_at_any_gain(second, least, most, gain):
    found = likeness(np.float32(gain * np.column_stack([VOICE, second])))
    assert least <= np.median(found) <= most
    np.testing.assert_allclose(127 * found, np.rint(127 * found), atol=1e-4)
