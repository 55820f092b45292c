import numpy as np
import pytest

from askahead.errors import Refusal
from askahead.scoring.renaming import Columns
from askahead.spec.intents import IntentChanges

CHANGES = IntentChanges(rename={"a": "new", "b": "new"}, retire=["gone"])


def test_merged_intents_add_up_and_a_retired_one_goes_to_unk():
    # The memory's column has the new name, beside the network's old ones.
    columns = Columns(["a", "gone", "c", "b", "UNK", "new"], CHANGES, has_unk=True)
    merged = columns.merged(np.array([[0.1, 0.4, 0.2, 0.1, 0.05, 0.15]], np.float32))
    assert (columns.intents, columns.sources) == (["new", "c", "UNK"], [5, 2, 4])
    assert merged[0].tolist() == pytest.approx([0.35, 0.2, 0.45])


def test_with_no_unk_the_other_intents_share_a_retired_ones_score():
    columns = Columns(["gone", "a", "UNK"], CHANGES, has_unk=False)
    merged = columns.merged(np.array([[0.6, 0.3, 0.1], [1, 0, 0]], np.float32))
    assert merged.ravel().tolist() == pytest.approx([0.75, 0.25, 0.5, 0.5])


def test_a_model_with_no_intent_left_is_refused():
    with pytest.raises(Refusal, match="every intent"):
        Columns(["gone"], CHANGES, has_unk=False)
