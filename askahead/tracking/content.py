"""What MLflow is told of a run. None of it quotes a user, since `forget` cannot reach MLflow."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from askahead.errors import redacted
from askahead.records.evaluation import CANDIDATE
from askahead.records.run import RunRecord
from askahead.records.trial import as_yaml
from askahead.registry.runs import REPORT_FILE, SPEC_FILE, Runs
from askahead.spec.base import Spec
from askahead.spec.overrides import leaves

RUN_ID_TAG = "askahead.run_id"

_SECTIONS_SENT = ("task", "timezone", "features", "model", "training", "drift", "gate", "release")
_LONGEST_VALUE = 5_000


class Figure(NamedTuple):
    name: str
    value: float
    step: int = 0


def title_of(record: RunRecord) -> str:
    return record.candidate_version or f"{record.date or record.started.date()} {record.outcome}"


def settings_of(record: RunRecord, runs: Runs) -> dict[str, str]:
    """The settings that shape a model, by dotted key. Those that name services are left out."""
    spec: Mapping[str, Any] = json.loads(runs.read(record.run_id, SPEC_FILE) or "{}")
    return {
        _allowed(key): _text(value if isinstance(value, str) else as_yaml(value))
        for key, value in leaves({key: spec[key] for key in _SECTIONS_SENT if key in spec})
    }


def figures_of(record: RunRecord) -> Iterator[Figure]:
    """The candidate's metrics, the others' under their names, and the losses of each epoch."""
    if record.drift:
        yield Figure("drifted_signals", len(record.drifted))
    if record.evaluation:
        yield Figure("holdout_rows", record.evaluation.rows)
        for model, metrics in record.evaluation.metrics.items():
            prefix = "" if model == CANDIDATE else f"{model}/"
            yield from (Figure(_allowed(prefix + name), value) for name, value in metrics.items())
    for step, epoch in enumerate(record.training.fit.epochs if record.training else (), start=1):
        yield Figure("train_loss", epoch.train_loss, step)
        yield Figure("dev_loss", epoch.dev_loss, step)


def tags_of(record: RunRecord, spec: Spec) -> dict[str, str]:
    report = f"{(spec.report_url or '').rstrip('/')}/{record.run_id}/{REPORT_FILE}"
    tags = {
        RUN_ID_TAG: record.run_id,
        "askahead.date": record.date,
        "askahead.outcome": record.outcome,
        "askahead.version": record.candidate_version,
        "askahead.passed_gate": as_yaml(record.verdict.passed) if record.verdict else None,
        "askahead.trial": as_yaml(record.trial.given) if record.trial else None,
        "askahead.report": report if spec.report_url else None,
    }
    return {key: _text(str(value)) for key, value in tags.items() if value is not None}


def _allowed(name: str) -> str:
    """MLflow's names have no `@`, so `mrr@6` becomes `mrr_at_6`."""
    return re.sub(r"[^\w./-]", "_", name.replace("@", "_at_"))


def _text(value: str) -> str:
    return redacted(value)[:_LONGEST_VALUE]
