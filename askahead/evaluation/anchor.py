"""The anchor: an earlier live model that keeps small losses from adding up.

Each candidate may trail the live model by `gate.margin`, so a row of them could lose any amount.
Each is therefore held to the same margin against the last model that none since has clearly beaten.
That model is scored anew on every holdout. No recorded score counts, since the world changes.
"""

import datetime as dt

from askahead.records.evaluation import Evaluation
from askahead.records.manifest import Manifest
from askahead.records.pointer import Pointer

_LONGEST = dt.timedelta(90)


def anchor_of(live: Manifest, pointer: Pointer, date: dt.date) -> str | None:
    """Return the live model's anchor, unless it has lapsed or a person has overruled it."""
    anchor = live.anchor
    if not anchor or not live.passed_gate or date - anchor.date > _LONGEST:
        return None
    is_gone = anchor.version in pointer.pruned or pointer.took_back(anchor.version)
    return None if is_gone else anchor.version


def next_anchor(evaluation: Evaluation, live: str | None, anchor: str | None) -> str | None:
    """Choose the candidate's anchor: the older of these two that it has not clearly beaten."""
    if evaluation.is_repair:  # the live model was faulty, and so was any comparison with it
        return None
    if anchor and not (evaluation.against_anchor and evaluation.against_anchor.is_clear_win):
        return anchor
    return None if evaluation.clearly_beats_live else live
