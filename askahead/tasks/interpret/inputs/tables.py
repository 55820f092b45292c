"""Groups the rows of a turns table into conversations."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from askahead.data.owners import owners_of
from askahead.data.snapshot import Rows, Table
from askahead.data.split import Split, holdout_start
from askahead.tasks.interpret.inputs.conversations import Conversation, Corpus, Turn, standing_alone
from askahead.tasks.interpret.inputs.unk_share import unk_share_of

ROWS_READ_AT_ONCE = 32_768
"""How many rows of a large table to give `chats_around`, since each turn becomes an object."""


class Chats(NamedTuple):
    conversations: list[Conversation]
    rows: list[Rows]
    """For each conversation, the table's row of each of its turns."""

    def alone(self) -> "Chats":
        """Each labelled turn by itself, less the short ones that may need the turns before them."""
        kept = [
            ([conversation[at]], rows[at : at + 1])
            for conversation, rows in zip(self.conversations, self.rows, strict=True)
            for at in standing_alone(conversation)
        ]
        return Chats([turns for turns, _ in kept], [rows for _, rows in kept])


def chats_around(table: Table, rows: Rows, until: int | None = None) -> Chats:
    """The whole conversations that these rows are in. Only these rows keep their labels.

    Turns go by their number, then by time, then by their order in the file. Those with a time
    after `until` are left out, unless their conversation has one of these rows after it.
    """
    owners = table.column("thread").dictionary_encode().indices.fill_null(-1).to_numpy()
    owners = np.where(owners < 0, -1 - np.arange(len(table)), owners)  # a turn alone is its own
    members = np.flatnonzero(np.isin(owners, owners[rows]))
    if until is not None:
        is_needed = np.isin(owners[members], owners[rows[table.times[rows] > until]])
        members = members[is_needed | (table.times[members] <= until)]
    numbers = table.column("turn", members)
    # One turn without a number would otherwise go to an end of its conversation.
    unnumbered = np.isin(owners[members], owners[members][numbers.is_null().to_numpy(False)])
    numbers = np.where(unnumbered, 0, numbers.fill_null(0).to_numpy())
    row_orders = table.column("row_order", members).to_numpy()
    order = np.lexsort((row_orders, table.times[members], numbers, owners[members]))

    labels = table.column("intent", members).take(
        pa.array(order, mask=~np.isin(members[order], rows))
    )
    texts = table.column("text", members).fill_null("").take(order)
    members = members[order]
    turns = list(map(Turn, texts.tolist(), table.is_example[members].tolist(), labels.tolist()))
    ends = [*np.flatnonzero(np.diff(owners[members])) + 1, len(members)] if len(members) else []
    spans = list(map(slice, [0, *ends], ends))
    return Chats([turns[span] for span in spans], [members[span] for span in spans])


def corpus_of(table: Table, split: Split) -> Corpus:
    """Collect the training and dev conversations, with unlabelled ones for pre-training."""
    aside = table.group_ids[np.concatenate([split.dev, split.holdout])]
    unlabelled = np.flatnonzero(~np.isin(table.group_ids, aside) & ~table.labelled)
    until = holdout_start(table, split.holdout)
    unlabelled = unlabelled[table.times[unlabelled] <= until]
    train = chats_around(table, np.union1d(split.train, unlabelled), until)
    return Corpus(
        train=train.conversations,
        dev=chats_around(table, split.dev, until).conversations,
        owners=owners_of(table)[[rows[0] for rows in train.rows]].tolist(),
        unk_share=unk_share_of(table, np.union1d(split.train, split.dev)),
    )
