"""The objects through which a script or a notebook runs the pipeline and uses its models."""

import datetime as dt
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from askahead.api import comparison, prediction
from askahead.api.stored_models import LIVE, find_version
from askahead.errors import Refusal
from askahead.night.opening import YESTERDAY, night_date
from askahead.night.trial import plan_trial
from askahead.protocols.task import Task
from askahead.records.comparison import VersionComparison
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.runners.base import RunnerName
from askahead.runners.console import step_lines
from askahead.runners.launch import INTERRUPTED, run_night
from askahead.runners.result import NightResult
from askahead.spec.base import Spec


@dataclass(frozen=True)
class Model:
    """One stored version of the model. It stays the same when another version goes live."""

    version: str
    _task: Task = field(repr=False)

    def predict(self, rows: pd.DataFrame, top_k: int = 6) -> pd.DataFrame:
        """Return the columns of `askahead predict`, indexed like the rows that they answer."""
        if top_k < 1:
            raise Refusal(f"`top_k` is {top_k}. Ask for at least one intent.")
        with _as_file(rows) as file:
            answers, positions = prediction.predict_rows(self._task, file, top_k, self.version)
        return answers.to_pandas().set_axis(rows.index[positions])

    def evaluate(self, rows: pd.DataFrame) -> dict[str, float]:
        """Return the model's metrics on the labelled rows."""
        with _as_file(rows) as file:
            return prediction.evaluate(self._task, file, self.version).metrics


@dataclass(frozen=True)
class Project:
    """One spec, with its pipeline and its stored models."""

    _task: Task = field(repr=False)
    _written: Mapping[str, Any] = field(repr=False)
    """The spec's keys as its file had them, to which a trial's settings are applied."""
    _folder: Path = field(repr=False)

    @property
    def spec(self) -> Spec:
        return self._task.spec

    def run(
        self,
        date: dt.date | str = YESTERDAY,
        *,
        force: bool = False,
        runner: RunnerName = "local",
        trial: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> NightResult:
        """Run the pipeline for one date.

        With `trial`, train and judge a candidate that never goes live by itself. Its `settings`,
        such as `{"model.dropout": 0.2}`, take the place of the spec's.

        A failed run returns a result too, with the cause in `error`.
        """
        spec, plan = self.spec, None
        if trial:
            spec, plan = plan_trial(self._written, self._folder, settings or {})
        elif settings:
            raise Refusal("`settings` needs `trial=True`. To change a night, edit the spec.")
        day = date if isinstance(date, str) else f"{date:%Y-%m-%d}"
        with step_lines() as show:
            record = run_night(spec, night_date(day, spec), force, show, runner, plan)
        if record.failure == INTERRUPTED:
            raise KeyboardInterrupt
        return NightResult.of(record, Runs(Store(self.spec)))

    def live_model(self) -> Model:
        """Return the version that is live now."""
        return self.model(LIVE)

    def model(self, version: str) -> Model:
        """Return a stored version, whether or not it is live."""
        return Model(find_version(self._task, version), self._task)

    def compare(
        self, a: Model | str, b: Model | str, rows: pd.DataFrame | None = None
    ) -> VersionComparison:
        """Compare version `b` with `a`, on `rows` or else on the newest logged traffic."""
        first, second = (each.version if isinstance(each, Model) else each for each in (a, b))
        with nullcontext() if rows is None else _as_file(rows) as file:
            return comparison.compare(self._task, first, second, file)


@contextmanager
def _as_file(rows: pd.DataFrame) -> Iterator[str]:
    """Write a DataFrame to a temporary file, so that it is read exactly as any file is."""
    if not isinstance(rows, pd.DataFrame):
        raise Refusal(f"That is a {type(rows).__name__}. Give a DataFrame with named columns.")
    with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        file = str(Path(folder, "DataFrame.parquet"))
        try:
            rows.rename(columns=str).to_parquet(file, index=False)
        except (pa.ArrowException, ValueError) as error:
            raise Refusal(f"The DataFrame cannot be read: {error}. Mend that column.") from error
        try:
            yield file
        except Refusal as error:
            raise Refusal(str(error).replace(file, "the DataFrame")) from error
