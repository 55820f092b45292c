"""One night through the installed command, scored with `predict` on rows that it never had.

python -m benchmarks.interpret FOLDER

FOLDER holds `train`, `test` and perhaps `dev` and `extra`, as CSV or Parquet.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml
from sklearn.metrics import f1_score, matthews_corrcoef

from benchmarks.accuracy import askahead


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, na_filter=False) if path.suffix == ".csv" else pd.read_parquet(path)


def calibration_error(scores: pd.Series, right: pd.Series) -> float:
    """The mean gap between score and accuracy, over ten equal ranges of the score."""
    return (scores - right).groupby(
        (scores * 10).clip(upper=9).astype(int)
    ).sum().abs().sum() / len(right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--score", choices=["test", "dev"], default="test")
    parser.add_argument("--extra", action="store_true", help="add `extra`, with its labels hidden")
    parser.add_argument("--labelled", type=int, help="hide labels past so many rows of `train`")
    parser.add_argument("--each", type=int, help="draw so many examples of each intent")
    parser.add_argument("--hide-unk", action="store_true", help="give no row labelled UNK")
    parser.add_argument("--keys", type=yaml.safe_load, default={}, help="more of the spec, as YAML")
    parser.add_argument("--keep", type=Path, help="a folder for the spec and the store")
    options = parser.parse_args()
    files = {path.stem: path for path in options.folder.iterdir()}
    given = [
        str(files[name]) for name in ("train", "dev") if name in files and name != options.score
    ]

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        spec, rows, output = (folder / name for name in ("s.yaml", "in.parquet", "out.parquet"))
        if options.labelled:
            train, given[0] = read(files["train"]), str(folder / "train.parquet")
            train.assign(intent=train["intent"][: options.labelled]).to_parquet(given[0])
        if options.each or options.hide_unk:
            train = pd.concat([read(Path(file)) for file in given]).sample(frac=1, random_state=0)
            train = train[train["intent"] != "UNK"] if options.hide_unk else train
            given = [str(folder / "train.parquet")]
            train.groupby("intent").head(options.each or len(train)).to_parquet(given[0])
        if options.extra:
            given.append(str(folder / "extra.parquet"))
            read(files["extra"]).assign(intent=None).to_parquet(given[-1])
        keys = {"name": "x", "task": "interpret", "data": {"turns": given}} | options.keys
        spec.write_text(yaml.dump(keys))
        started = time.perf_counter()
        outcome = json.loads(askahead("run", spec, "--json"))["outcome"]
        seconds, used = time.perf_counter() - started, os.times()
        processor = used.children_user + used.children_system
        print(f"{outcome} in {seconds:.0f} s, and {processor:.0f} s of processor time")
        if outcome != "promoted":
            return
        scored = read(files[options.score])
        scored.drop(columns="intent").to_parquet(rows)
        askahead("predict", spec, rows, "--output", output)
        found = pd.read_parquet(output)

    truth = (scored[scored["role"] == "user"] if "role" in scored else scored)["intent"]
    truth = truth.reset_index(drop=True)
    right, is_unk = found["intent_1"] == truth, truth == "UNK"
    best = found["intent_1"].where(found["intent_1"] != "UNK", found["intent_2"])
    print(
        f"{len(truth):,} turns: accuracy {right.mean():.4f}, in scope {right[~is_unk].mean():.4f}, "
        f"UNK recall {right[is_unk].mean():.4f}, "
        f"best intent {(best == truth)[~is_unk].mean():.4f}, "
        f"Matthews correlation {matthews_corrcoef(truth, found['intent_1']):.4f}, "
        f"macro F1 {f1_score(truth, found['intent_1'], average='macro'):.4f}, "
        f"calibration error {calibration_error(found['score_1'], right):.4f}"
    )


if __name__ == "__main__":
    main()
