"""Says what fraction of the real traffic has no known intent."""

import numpy as np

from askahead.data.intent_tree import UNK
from askahead.data.labels import is_click
from askahead.data.snapshot import Rows, Table
from askahead.data.values import positions_in

ASSUMED_UNK_SHARE = 0.2
_MOST_BELIEVED = 0.8
_ROWS_OF_ASSUMPTION = 20  # so that a handful of labels does not settle it


def unk_share_of(table: Table, rows: Rows) -> float:
    """The share among those of the labelled `rows` that are a fair sample of the traffic.

    A list of examples is no such sample. Nor are clicks, since no user can click UNK, or the turns
    that the review queue picked.
    """
    in_chat = table.column("conversation_id").is_valid().to_numpy(zero_copy_only=False)
    is_traffic = (in_chat | ~table.undated) & ~is_click(table) & ~table.is_reviewed
    is_unk = positions_in([UNK], table.column("intent", rows[is_traffic[rows]])) == 0
    return unk_share_from(int(np.sum(is_unk)), len(is_unk))


def unk_share_from(unk: int, labelled: int) -> float:
    """If none of the labels is UNK, or nearly all are, the other kind was left unlabelled."""
    if not 0 < unk <= _MOST_BELIEVED * labelled:
        return ASSUMED_UNK_SHARE
    return (unk + ASSUMED_UNK_SHARE * _ROWS_OF_ASSUMPTION) / (labelled + _ROWS_OF_ASSUMPTION)
