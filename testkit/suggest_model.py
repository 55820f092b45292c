"""The feature encoder and intent tree of a tiny suggest model."""

from askahead.data.intent_tree import IntentTree
from askahead.data.values import FeatureBinner
from askahead.tasks.suggest.encoder import FeatureEncoder, FeatureVocabulary

ENCODER = FeatureEncoder(
    intents=list("abcde"),
    vocabularies=[
        FeatureVocabulary(feature=name, binner=FeatureBinner(), values=list("xyz")) for name in "fg"
    ],
    events=list("pqr"),
    timezone="UTC",
    trace_length=300,
    past_intents=10,
    history_days=365,
)
TREE = IntentTree(intents=ENCODER.intents, levels=[[0] * 5, [0, 0, 1, 1, 1]])
