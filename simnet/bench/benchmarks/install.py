"""A fresh install of everything, and of a node alone. It needs a checkout, and pip's index."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from node.support.errors import RoomprintError
from simnet.bench import CHECKOUT
from simnet.scoring.figure import Figure, Options

REQUIREMENTS = CHECKOUT / "deploy/node-requirements.txt"
INSTALLS = {"a node": (("-r", REQUIREMENTS), ("--no-deps", CHECKOUT)), "everything": ((CHECKOUT,),)}


def run(options: Options) -> Iterator[Figure]:
    if not REQUIREMENTS.exists():
        raise RoomprintError("this benchmark needs a checkout.")
    for what, calls in INSTALLS.items():
        with tempfile.TemporaryDirectory() as name:
            folder, start = Path(name), time.perf_counter()
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            for words in calls:
                subprocess.run([folder / "bin/pip", "install", *words], check=True, capture_output=True)
            yield Figure(f"{what}: time to install", time.perf_counter() - start, "s")
            files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
            yield Figure(f"{what}: on disk", sum(path.stat().st_size for path in files) / 1e6, "MB")
