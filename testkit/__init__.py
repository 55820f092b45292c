"""Helpers that the tests and the benchmarks share. They are not part of the wheel."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
