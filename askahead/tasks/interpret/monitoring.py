"""What the interpret task watches for drift."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from askahead.data.intent_tree import TREE_FILE, UNK, IntentTree
from askahead.data.labels import by_label_source
from askahead.data.period import Period
from askahead.data.schema import Kind
from askahead.data.signal import DriftSignal, SignalKind
from askahead.data.snapshot import Rows, Snapshot
from askahead.data.values import Instances, positions_in
from askahead.protocols.monitoring import FoundTopic, Monitoring
from askahead.records.drift import Topic
from askahead.tasks.interpret.inference.info import words_in
from askahead.tasks.interpret.inference.scorers import BundleScorer
from askahead.tasks.interpret.spec import InterpretSpec

_MAX_TURNS_SCORED = 3_000
_MOST_CHARACTERS = 1_000
_FAR = "(far from every intent)"


@dataclass(frozen=True)
class InterpretMonitoring(Monitoring):
    spec: InterpretSpec

    def data_signals(self, period: Period) -> Iterator[DriftSignal]:
        """Yield the lengths of the turns, and their labelled intents."""
        table = period.snapshot.examples
        rows = period.independent(period.rows)
        lengths = pc.utf8_length(table.column("text", rows).fill_null("")).cast(pa.string())
        yield _signal("text", "(length)", lengths, period, rows, "numeric")
        for name, labelled in by_label_source(table, period.labelled).items():
            rows = period.independent(labelled)
            yield _signal("intents", name, table.column("intent", rows), period, rows)

    def inputs(self, snapshot: Snapshot, rows: Rows) -> Iterator[Instances]:
        """Yield each turn's own words. Its context would fit a neighbour's label just as well."""
        texts = snapshot.examples.column("text", rows).fill_null("").tolist()
        words = [[*words_in(text[:_MOST_CHARACTERS]).values()] for text in texts]
        by_row = pa.array(words, pa.list_(pa.string()))
        coded = by_row.flatten().dictionary_encode()
        holders = pc.list_parent_indices(by_row).to_numpy()
        yield Instances(holders, coded.indices.to_numpy(), coded.dictionary.tolist())

    def model_signals(self, period: Period, bundle: Path) -> Iterator[DriftSignal]:
        """Yield new intents, unseen words, the UNK rate, and each turn's nearest intent group."""
        table, model = period.snapshot.examples, BundleScorer(bundle)

        # An intent counts as new until a model is trained on it, even if its labels arrived late.
        window = period.snapshot.window(self.spec.training.window_days, labelled=True)
        window = window[~table.is_reviewed[window]]  # these start a retrain by another rule
        intents = self.spec.intents.of_all(model.intents)
        unknown = window[positions_in(intents, table.column("intent", window)) < 0]
        rows = np.union1d(period.labelled, unknown)
        labels = pc.if_else(np.isin(rows, unknown), table.column("intent", rows), None)
        yield _signal("unknown", "(new intents)", labels, period, rows)

        rows = period.independent(period.untrained)
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAX_TURNS_SCORED])
        known = set(model.info.known_words)
        unseen = [
            next((word for checksum, word in words_in(text).items() if checksum not in known), None)
            for text in table.column("text", rows).fill_null("").tolist()
        ]
        yield _signal("rate", "(unseen words)", pa.array(unseen, pa.string()), period, rows)

        logits = model.logits(table, rows)
        is_unk = model.info.calibration.scores(logits).argmax(axis=1) == model.intents.index(UNK)
        answers = pa.array([UNK] * len(rows), pa.string(), mask=~is_unk)
        yield _signal("rate", "(UNK rate)", answers, period, rows)

        paths = IntentTree.load(bundle / TREE_FILE).paths()
        groups = np.array([f"near {paths[intent][1]}" for intent in model.intents[:-1]])
        regions = groups[logits[:, :-1].argmax(axis=1)]
        regions = np.where(logits[:, :-1].max(axis=1) < model.info.far_below, _FAR, regions)
        yield _signal("text", "(meaning)", pa.array(regions, pa.string()), period, rows)

    def topics(
        self, period: Period, bundle: Path, reported: Sequence[Topic] = ()
    ) -> list[FoundTopic]:
        from askahead.tasks.interpret.topics.search import TopicSearch  # which needs SciPy

        return TopicSearch(period, bundle, self.spec, reported).topics()


def _signal(
    kind: SignalKind,
    name: str,
    cells: pa.Array,
    period: Period,
    rows: Rows,
    value_kind: Kind = "categorical",
) -> DriftSignal:
    texts = period.snapshot.examples.column("text", rows)
    return DriftSignal(kind, name, name, cells, period.days_of(rows), value_kind, texts)
