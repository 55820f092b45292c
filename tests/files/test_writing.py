"""Writing a table of predictions to a file."""

import pandas as pd
import pyarrow as pa
import pytest

from askahead.files.writing import write_table


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.parquet", pd.read_parquet),
        ("out.csv.gz", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("out.TSV", lambda path: pd.read_csv(path, sep="\t", dtype={"id": str})),
        ("new/out.jsonl", lambda path: pd.read_json(path, lines=True, dtype={"id": str})),
    ],
)
def test_the_extension_sets_the_format(tmp_path, name, read):
    columns = {"id": ["007", "a,\t'\""], "score": [0.5, 0.25]}
    write_table(pa.table(columns), tmp_path / name)
    assert read(tmp_path / name).to_dict("list") == columns


def test_text_in_a_csv_file_does_not_become_a_formula(tmp_path):
    write_table(pa.table({"id": ["=1+1", "@a", "-1+a", "-12"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id", "'=1+1", "'@a", "'-1+a", "-12"]
