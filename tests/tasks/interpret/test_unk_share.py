"""Which labels tell how much of the traffic is unknown."""

import numpy as np
import pandas as pd
import pytest

from askahead.ingest.ingest import ingest
from askahead.tasks.interpret.inputs.unk_share import unk_share_from
from testkit.shop import day

LOGGED = {"timestamp": f"{day(0)}T10:00:00Z"}
CASES = {
    "a list with UNK": ({}, "UNK", None, 0.2),
    "a dated log with UNK": (LOGGED, "UNK", None, 0.5),
    "conversations with UNK": ({"conversation_id": np.arange(1_000) // 2}, "UNK", None, 0.5),
    "a dated log without": (LOGGED, "other", None, 0.2),
    "clicks": (LOGGED | {"label_source": "click"}, "UNK", None, 0.2),
    "a share in the spec": (LOGGED, "UNK", 0, 0),
}


@pytest.mark.parametrize(("columns", "label", "given", "share"), CASES.values(), ids=CASES)
def test_the_share_comes_only_from_real_traffic(bot, tmp_path, columns, label, given, share):
    turns = {"text": [f"turn {n}" for n in range(1_000)], "intent": ["price", label] * 500}
    pd.DataFrame(turns | columns).to_csv(bot.folder / "turns" / "turns.csv", index=False)
    task = bot.configure(model={"unk_share": given}).task
    table = ingest(task, day(0), tmp_path / "snapshot").examples
    assert task.unk_share(table, np.arange(len(table))) == pytest.approx(share, abs=0.01)


def test_a_log_in_which_only_unk_is_labelled_says_nothing_of_the_share(bot, tmp_path):
    turns = pd.DataFrame({"text": [f"turn {n}" for n in range(200)]})
    turns.assign(intent="price").to_csv(bot.folder / "turns" / "examples.csv", index=False)
    turns.assign(intent="UNK", **LOGGED).to_csv(bot.folder / "turns" / "log.csv", index=False)
    table = ingest(bot.task, day(0), tmp_path / "snapshot").examples
    assert bot.task.unk_share(table, np.arange(len(table))) == 0.2


def test_labels_that_are_nearly_all_unk_are_no_sample_of_the_traffic():
    assert unk_share_from(100, 105) == 0.2 < unk_share_from(70, 100)
