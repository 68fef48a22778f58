import os
from pathlib import Path

import pytest
from hypothesis import settings

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    folder = os.environ.get("ROOMPRINT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real recordings: set ROOMPRINT_DATA (see docs/benchmarks.md)")
    return Path(folder)
