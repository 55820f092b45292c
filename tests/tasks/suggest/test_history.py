"""Which events and past intents a request may see."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from askahead.data.snapshot import Table
from askahead.tasks.suggest.history import history_before

users, shops = st.sampled_from(["a", "b", None]), st.sampled_from(["x", "y", None])
moments = st.lists(st.tuples(users, shops, st.integers(0, 4)), min_size=1)


@settings(max_examples=25)
@given(moments, moments)
def test_history_is_what_the_same_user_did_strictly_earlier_in_order(requests, events):
    def table(triples, path):
        rows = pd.DataFrame(triples, columns=["user_id", "shop_id", "timestamp"])
        rows = rows.astype({"user_id": "string", "shop_id": "string"})
        rows["timestamp"] = pd.to_datetime(rows["timestamp"], unit="s", utc=True)
        rows.assign(
            known_at=rows["timestamp"], row_order=rows.index, event=rows.index.astype(str)
        ).to_parquet(path)
        return Table(path)

    with tempfile.TemporaryDirectory() as folder:
        asked, done = table(requests, Path(folder, "r")), table(events, Path(folder, "e"))
        snapshot = SimpleNamespace(folder=Path(folder), examples=asked, tables={"events": done})
        history = history_before(asked, np.arange(len(requests)), snapshot, "event")
    for (user, shop, time), (start, stop) in zip(requests, history.spans, strict=True):
        earlier = sorted(
            (t, n)
            for n, (u, s, t) in enumerate(events)
            if user and u == user and t < time and s in (shop, None)
        )
        assert history.items[start:stop].to_pylist() == [str(n) for _, n in earlier]
