"""Which features and values the encoder knows."""

import datetime as dt

import numpy as np
import pyarrow as pa

from askahead.ingest.ingest import ingest
from askahead.tasks.lookup import load_task
from askahead.tasks.suggest import encoder


def test_past_the_limit_on_all_values_the_rarest_count_as_unseen(monkeypatch):
    monkeypatch.setattr(encoder, "MAX_VALUES_IN_ALL", 3)
    counts = [np.array([9, 5, 4]), np.array([7, 4, 1])]
    assert [encoder._count_threshold(counts, least) for least in (3, 8)] == [5, 8]
    assert encoder._count_threshold(counts[:1], 1) == encoder._count_threshold([], 1) == 1


def test_a_feature_that_only_a_later_file_has_is_not_one_that_the_model_knows(tmp_path):
    files = tmp_path / "requests"
    files.mkdir()
    header = "user_id,timestamp,intent,tier"
    (files / "1.csv").write_text(f"{header}\nann,2026-03-01 09:00,refund,plus\n")
    (files / "2.csv").write_text(f"{header},wallet\nann,2026-03-02 09:00,refund,plus,on\n")
    spec = tmp_path / "askahead.yaml"
    spec.write_text("name: shop\ntask: suggest\ndata: {requests: requests}\n")
    task = load_task(spec)
    snapshot = ingest(task, dt.date(2026, 3, 1), tmp_path / "snapshot")
    no_events = pa.array([], pa.string())
    fitted = encoder.FeatureEncoder.fit(task.spec, snapshot, np.arange(1), no_events, set())
    assert list(fitted.cell_styles()) == ["tier"]
