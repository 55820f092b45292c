"""What the papers' tables share: rows that are run once, and intervals."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def table_options(description: str, rows: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--keep", type=Path, required=True, help="a folder for each row's results")
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows, metavar="ROW")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    return parser


def once(folder: Path, row: str, seed: int, run: Callable[[], dict]) -> dict[str, np.ndarray]:
    """So that a table can be stopped, and go on later."""
    file = folder / f"{row.replace('/', ' ')} {seed}.npz"
    if not file.exists():
        started = time.perf_counter()
        found = run()
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(file, **found, seconds=time.perf_counter() - started)
    return dict(np.load(file))


def half_width(values: np.ndarray, groups: np.ndarray) -> float:
    """Of a 95% interval for the mean, where the rows of one group are not independent."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return 1.96 * np.sqrt((sums**2).sum()) / len(values)


def figure(value: float, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}.4f}".replace("0.", ".", 1)
