"""What the package imports, and what its wheel holds."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from testkit import ROOT

ORCHESTRATION = {"kfp", "evidently", "great_expectations"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("askahead.cli.app", ORCHESTRATION | {"torch", "duckdb", "pandas", "boto3"}),
        ("askahead.api.prediction, askahead.tasks.suggest.scorers", ORCHESTRATION | {"torch"}),
        (
            "askahead.cli.sambertcmd.command, askahead.tasks.interpret.inference.scorers",
            ORCHESTRATION | {"torch"},
        ),
        (
            "askahead.serving.app, askahead.tasks.suggest.responder, "
            "askahead.tasks.interpret.inference.responder",
            ORCHESTRATION | {"torch", "duckdb", "sklearn"},
        ),
        (
            "askahead.tasks.suggest.train, askahead.tasks.interpret.train.train",
            ORCHESTRATION | {"duckdb"},
        ),
    ],
)
def test_heavy_libraries_load_only_where_they_are_needed(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert unwanted.intersection(loaded) == set()


def test_only_the_lookup_knows_a_task_and_only_the_orchestration_knows_kfp():
    lint = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    report = subprocess.run(lint, cwd=ROOT, capture_output=True, text=True).stdout
    assert "Shared code reaches a task only through the lookup KEPT" in report
    assert "Only the orchestration knows KFP KEPT" in report


def test_the_wheel_holds_every_file_under_one_import_name(tmp_path):
    folders = ["askahead"]
    source = tmp_path / "source"
    for folder in folders:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = [p.relative_to(source).as_posix() for p in source.rglob("*") if p.is_file()]
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    packed = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    expected = {f"askahead/{name.removeprefix('askahead/')}" for name in files}
    assert {name for name in packed if ".dist-info/" not in name} == expected
