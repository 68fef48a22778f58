"""The benchmarks, with the published experiments and the fault drills that they run."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]  # if this runs from one
