"""Simulated rooms, talkers and networks around the real programs, and the benchmarks."""
