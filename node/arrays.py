"""Names for the kinds of array that the maths takes and returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Precision is left open: features are single precision and algebra is double.
Floats = NDArray[Any]
Complexes = NDArray[Any]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
