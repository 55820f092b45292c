"""Says what a model's refusals cost, on a holdout that cannot show what they gain."""

from askahead.data.intent_tree import UNK
from askahead.records.evaluation import Refusals
from askahead.scoring.metrics import BEST_INTENT, Ranking


def refusals_unless_judged(ranking: Ranking, unk_share: float) -> Refusals | None:
    """Return None if the holdout has at least half of the traffic's share of UNK.

    With fewer, accuracy would favour a model that never refuses. With a share of 0, the user wants
    no refusals, so the holdout's UNK rows judge nothing.
    """
    is_unk = ranking.truth == UNK
    if is_unk.all() or 0 < unk_share <= 2 * is_unk.mean():
        return None
    lost = ranking.per_row(BEST_INTENT) - ranking.per_row("accuracy")
    return Refusals(unk_share=unk_share, rows=(~is_unk).sum(), lost=lost[~is_unk].mean())
