"""Answers one request with an exported model. It avoids Arrow, whose set-up would cost more."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askahead.data.schema import column_key
from askahead.scoring.onnx_model import OnnxModel
from askahead.spec.intents import NO_CHANGES, IntentChanges
from askahead.tasks.suggest.blend.blender import Blender
from askahead.tasks.suggest.blend.candidates import Requests
from askahead.tasks.suggest.blend.count_table import CountTable
from askahead.tasks.suggest.blend.keys import Keys
from askahead.tasks.suggest.encoder import (
    ENCODER_FILE,
    MAX_BAG,
    PADDING,
    FeatureEncoder,
)
from askahead.tasks.suggest.examples import SECONDS_A_DAY, Array, Batch
from askahead.tasks.suggest.queries import (
    Driver,
    SuggestQuery,
    Timeline,
)

_DRIVERS = 3
_LEAST_EFFECT = 1e-4
_FEATURES_AT_ONCE = 64


class SuggestResponder:
    def __init__(
        self,
        bundle: Path,
        ignored: Iterable[str] = (),
        memory: Path | None = None,
        changes: IntentChanges = NO_CHANGES,
    ) -> None:
        self._encoder = encoder = FeatureEncoder.load(bundle / ENCODER_FILE).renamed(changes)
        self._model = OnnxModel(bundle, threads=1)
        self._zone = ZoneInfo(encoder.timezone)
        self._blender = blender = Blender.of(bundle, threads=1)
        self._changes, self._counts = changes, None
        if blender and memory:
            blender.rename(encoder.intents, changes)
            self._counts = blender.info.lookup(CountTable.load(memory).renamed(changes))
        self.intents = self._counts.intents if self._counts else encoder.intents
        self._feature_numbers = {key: number for number, key in enumerate(sorted(encoder.styles))}
        self._styles = encoder.cell_styles()
        self._expected = {*self._styles, *ignored}
        self._intent_ids = {name: at for at, name in enumerate(encoder.intents, PADDING + 1)}

    def scores(self, query: SuggestQuery, time: int) -> Array:
        return self._scores(self.inputs(query, time), self._requests(query, time))[0]

    def _scores(self, inputs: Batch, requests: Requests | None) -> Array:
        """Without a memory, the network answers alone."""
        network = self._model.scores(inputs)
        if network.shape[1] != len(self._encoder.intents):  # which the blend would hide
            raise ValueError("its network and its list of intents do not match")
        if self._blender and self._counts and requests:
            return self._blender.scores(self._counts, requests, network)
        return network

    def details(self, query: SuggestQuery, time: int, best: list[int]) -> dict[str, Any]:
        unknown = [name for name in query.features if column_key(name) not in self._expected]
        drivers = self._drivers(query, time, best) if query.explain else None
        return {"unknown_features": unknown or None, "drivers": drivers}

    def _drivers(self, query: SuggestQuery, time: int, best: list[int]) -> dict[str, list[Driver]]:
        """A feature drove a suggestion as far as the score falls when that feature is left out."""
        inputs, instances = self.inputs(query, time), self._encoder.instances_of(self._cells(query))
        requests = self._requests(query, time)
        with_all = self._scores(inputs, requests)[0, best]
        effects: dict[str, Array] = {}
        features = sorted(self._cells(query))
        for first in range(0, len(features), _FEATURES_AT_ONCE):
            some = features[first : first + _FEATURES_AT_ONCE]
            batch = {name: array.repeat(len(some), axis=0) for name, array in inputs.items()}
            for bag, feature in zip(batch["bag"], some, strict=True):
                bag[np.isin(bag, instances.get(feature, []))] = PADDING
            numbers = np.array([self._feature_numbers.get(feature, -1) for feature in some])
            rest = requests and requests.without(np.zeros(len(some), int), numbers)
            effects |= zip(some, with_all - self._scores(batch, rest)[:, best], strict=True)

        def drivers(rank: int) -> list[Driver]:
            strongest = sorted(effects, key=lambda name: -effects[name][rank])[:_DRIVERS]
            found = (Driver(feature=name, effect=effects[name][rank]) for name in strongest)
            return [driver for driver in found if driver.effect >= _LEAST_EFFECT]

        return {self.intents[at]: drivers(rank) for rank, at in enumerate(best)}

    def inputs(self, query: SuggestQuery, time: int) -> Batch:
        encoder = self._encoder
        bag = [each for ids in encoder.instances_of(self._cells(query)).values() for each in ids]
        sent_events, sent_intents = query.timelines(self._zone, time, self._changes)
        events = self._recent(sent_events, time, encoder.trace_length)
        past = self._recent(sent_intents, time, encoder.past_intents)
        return {
            "bag": _row(bag[:MAX_BAG], np.int64),
            "clock": _row(list(encoder.clock(time)), np.int64),
            "trace": _row([encoder.event_id(name) for _, name in events], np.int64),
            "trace_age": _row([age for age, _ in events], np.float32),
            "past": _row([self._intent_ids.get(name, PADDING) for _, name in past], np.int64),
            "past_age": _row([age for age, _ in past], np.float32),
        }

    def _requests(self, query: SuggestQuery, time: int) -> Requests | None:
        """What the query's counts are looked up by, if there are any."""
        if not (counts := self._counts):
            return None
        _, sent_intents = query.timelines(self._zone, time, self._changes)
        past = self._recent(sent_intents, time, self._encoder.past_intents)
        return Requests(
            np.array([time]),
            Keys.of_cells(self._cells(query), self._feature_numbers, counts.table.kinds),
            _row([counts.columns.get(name, -1) + 1 for _, name in past], np.int64),
            _row([age for age, _ in past], np.float32),
        )

    def _cells(self, query: SuggestQuery) -> dict[str, str]:
        """The text of each feature that is present and that the model knows, by its key."""
        keyed = ((column_key(name), value) for name, value in query.features.items())
        texts = ((key, self._styles[key].text(v)) for key, v in keyed if key in self._styles)
        return {key: text for key, text in texts if text}

    def _recent(self, timeline: Timeline, now: int, limit: int) -> list[tuple[float, str]]:
        """The last items within the model's horizon, oldest first, with their ages in seconds."""
        horizon = self._encoder.history_days * SECONDS_A_DAY
        aged = (
            ((now - time) / 1e6, name) for time, name in timeline[max(0, len(timeline) - limit) :]
        )
        return [item for item in aged if item[0] <= horizon]


def _row(values: list[Any], dtype: type) -> Array:
    return np.array([values or [PADDING]], dtype)
