"""Finds the new topics among the turns that a queue is chosen from."""

from collections import defaultdict
from collections.abc import Sequence

from askahead.data.intent_tree import UNK
from askahead.records.review import ReviewTurn
from askahead.tasks.interpret.inference.neighbours import Vectors
from askahead.tasks.interpret.topics.clusters import FEWEST_VOICES, far_clusters, voices_of
from askahead.tasks.interpret.topics.known import KnownIntents
from askahead.tasks.interpret.topics.selection import examples_per_intent
from askahead.tasks.interpret.topics.wordings import Said, wordings_of

_LATER_TURN = -1
_UNK_LABELS_THAT_SETTLE_IT = 5


def topics_among(
    turns: Sequence[ReviewTurn], vectors: Vectors, examples: Vectors, labels: Sequence[str]
) -> list[list[int]]:
    """The positions of each topic's turns, the most typical first, as the Drift page finds them.

    Unlike there, a topic that has been in the traffic for weeks is still new.
    """
    by_intent = defaultdict[str, list[int]](list)
    for at, label in enumerate(labels):
        by_intent[label].append(at)
    off_topic = by_intent.pop(UNK, [])
    wordings = wordings_of(_as_said(turns))
    if len(labels) - len(off_topic) < 2 or voices_of(wordings) < FEWEST_VOICES:
        return []
    most = examples_per_intent(len(by_intent))
    rows = [at for own in by_intent.values() for at in own[:: -(-len(own) // most)]]
    known = KnownIntents(examples[rows], [labels[at] for at in rows])
    placed, refused = known.place(vectors), known.place(examples[off_topic])
    clusters = far_clusters(
        wordings,
        placed[[each.turns[0].row for each in wordings]],
        known,
        lambda cluster: cluster.holds(known.examples).mean(),
    )
    found = (
        [turn.row for wording in cluster.wordings for turn in wording.turns]
        for cluster in clusters
        if cluster.holds(refused).sum() < _UNK_LABELS_THAT_SETTLE_IT
    )
    return sorted(found, key=len, reverse=True)


def _as_said(turns: Sequence[ReviewTurn]) -> list[Said]:
    people: dict[object, int] = {}
    return [
        Said(
            row=at,
            text=turn.text,
            person=people.setdefault(
                (turn.shop_id, turn.user_id or turn.conversation_id or at), len(people)
            ),
            # A sample seldom has a conversation's first turn, so later ones share a conversation.
            conversation=_LATER_TURN if turn.follows_a_question else at,
            has_user_id=bool(turn.user_id),
        )
        for at, turn in enumerate(turns)
    ]
