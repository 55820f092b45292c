"""Has Evidently compute and flag each drift test, and draw its own page from the same inputs."""

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.legacy.calculations.stattests import jensenshannon_stat_test
from evidently.legacy.core import ColumnType
from evidently.metrics import ValueDrift

from askahead.common.escaping import look_alike
from askahead.drift.profiles import Counts
from askahead.drift.signal_tests import DriftTest
from askahead.records.drift import Finding, Share


def measure(test: DriftTest) -> Finding:
    """Run the test behind Evidently's ValueDrift, without the charts that take most of its time."""
    before, after = test.before, test.after
    limit = test.reference.limit
    result = jensenshannon_stat_test(_rows(before), _rows(after), ColumnType.Categorical, limit)
    return Finding(
        name=test.name,
        kind=test.kind,
        change=test.change,
        distance=np.nan_to_num(result.drift_score),  # for equal shares, rounding can give a NaN
        limit=limit,
        drifted=bool(result.drifted) and not test.is_improvement,
        reference_from=test.reference.first_day,
        same_weekdays=test.reference.same_weekdays,
        new_values=list(test.new_values),
        examples=list(test.examples),
        counted=after.sum(),
        counted_before=before.sum(),
        shares=[
            Share(value=cell, before=then / before.sum(), after=now / after.sum())
            for cell, then, now in zip(test.histogram.cells, before, after, strict=True)
            if then or now
        ],
    )


def page(tests: list[DriftTest]) -> str:
    """Render Evidently's own HTML report of these tests."""
    names = _distinct([test.name for test in tests])
    columns = dict(zip(names, tests, strict=True))

    def dataset(counts: list[Counts]) -> Dataset:
        # Columns differ in length. The nulls that pad them are dropped by Evidently.
        frame = pd.DataFrame(
            {
                name: pd.Series(np.repeat(np.array(_distinct(c.histogram.cells), object), each))
                for (name, c), each in zip(columns.items(), counts, strict=True)
            }
        )
        return Dataset.from_pandas(frame, DataDefinition(categorical_columns=names))

    metrics = [
        ValueDrift(column=name, method="jensenshannon", threshold=test.reference.limit)
        for name, test in columns.items()
    ]
    current, reference = [c.after for c in tests], [c.before for c in tests]
    return Report(metrics).run(dataset(current), dataset(reference)).get_html_str(as_iframe=False)


def _rows(counts: Counts) -> pd.Series:
    return pd.Series(np.repeat(np.arange(len(counts), dtype=np.int8), counts))


def _distinct(names: list[str]) -> list[str]:
    """Replace markup in the names, and keep apart any that then look the same."""
    result: list[str] = []
    for name in names:
        harmless = look_alike(name)
        while harmless in result:
            harmless += " "
        result.append(harmless)
    return result
