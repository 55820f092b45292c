"""Pairing two logs' records by time."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from askahead.data import sql
from askahead.data.matching import nearest_pairs

START = pd.Timestamp("2026-03-02T05:00:00Z")
# A user, the second at which they asked, and how many seconds later the export has it.
requests = st.lists(
    st.tuples(st.sampled_from("uvw"), st.integers(0, 20_000), st.integers(-300, 3_600)), min_size=1
)


def pairs_of(own, logged):
    with sql.connect() as db:
        for name, records in (("own_rows", own), ("logged_rows", logged)):
            frame = pd.DataFrame(records, columns=["key", "second"]).assign(
                intent="a", shop_id="a", user_id="u"
            )
            frame["timestamp"] = START + pd.to_timedelta(frame["second"], unit="s")
            db.register(name, frame.assign(id=frame.index, day=START.date()))
        found = nearest_pairs(db, "own_rows", "logged_rows")
    return list(zip(found["own"].to_pylist(), found["logged"].to_pylist(), strict=True))


@given(requests)
def test_when_both_logs_have_everything_every_record_is_paired_once_with_its_own_user(asked):
    pairs = pairs_of([(u, t + lag) for u, t, lag in asked], [(u, t) for u, t, _ in asked])
    for side in zip(*pairs, strict=True):
        assert sorted(side) == list(range(len(asked)))
    assert all(asked[own][0] == asked[logged][0] for own, logged in pairs)


def test_a_user_who_never_falls_silent_is_paired_throughout():
    times = range(0, 50_000, 10)
    assert len(pairs_of([("guest", t + 1) for t in times], [("guest", t) for t in times])) == 5_000
