"""A shipped bundle answering one request. Arrow's set-up would cost more than the model does."""

import datetime as dt
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from askahead.common.timeutil import known_at
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.encoder import (
    ENCODER_FILE,
    MAX_BAG,
    PADDING,
    UNSEEN_EVENT,
    FeatureEncoder,
)
from askahead.tasks.suggest.examples import SECONDS_A_DAY, Array, Batch
from askahead.tasks.suggest.queries import (
    EVENT_SPACING,
    INTENT_SPACING,
    Driver,
    Happening,
    SuggestQuery,
    timed,
)

_DRIVERS = 3
_LEAST_EFFECT = 1e-4
_FEATURES_AT_ONCE = 64


class SuggestResponder:
    def __init__(self, bundle: Path) -> None:
        self._encoder = encoder = FeatureEncoder.load(bundle / ENCODER_FILE)
        self._model = OnnxModel(bundle, threads=1)
        self._zone = ZoneInfo(encoder.timezone)
        self.intents = encoder.intents
        self._event_ids = {name: at for at, name in enumerate(encoder.events, UNSEEN_EVENT + 1)}
        self._intent_ids = {name: at for at, name in enumerate(encoder.intents, PADDING + 1)}

    def scores(self, query: SuggestQuery, time: int) -> Array:
        return self._model.scores(self.inputs(query, time))[0]

    def details(self, query: SuggestQuery, time: int, best: list[int]) -> dict[str, Any]:
        """A feature drove a suggestion as far as the score falls when that feature is left out."""
        if not query.explain:
            return {}
        inputs, instances = self.inputs(query, time), self._encoder.instances_of(query.cells())
        with_all = self._model.scores(inputs)[0, best]
        effects: dict[str, Array] = {}
        features = [feature for feature, ids in instances.items() if ids]
        for first in range(0, len(features), _FEATURES_AT_ONCE):
            some = features[first : first + _FEATURES_AT_ONCE]
            batch = {name: array.repeat(len(some), axis=0) for name, array in inputs.items()}
            for bag, feature in zip(batch["bag"], some, strict=True):
                bag[np.isin(bag, instances[feature])] = PADDING
            effects |= zip(some, with_all - self._model.scores(batch)[:, best], strict=True)

        def drivers(place: int) -> list[Driver]:
            strongest = sorted(effects, key=lambda name: -effects[name][place])[:_DRIVERS]
            found = (Driver(feature=name, effect=effects[name][place]) for name in strongest)
            return [driver for driver in found if driver.effect >= _LEAST_EFFECT]

        return {"drivers": {self.intents[at]: drivers(place) for place, at in enumerate(best)}}

    def inputs(self, query: SuggestQuery, time: int) -> Batch:
        encoder, local = self._encoder, dt.datetime.fromtimestamp(time // 10**6, self._zone)
        bag = [each for ids in encoder.instances_of(query.cells()).values() for each in ids]
        events = self._recent(query.events, time, encoder.trace_length, EVENT_SPACING)
        past = self._recent(query.past_intents, time, encoder.past_intents, INTENT_SPACING)
        return {
            "bag": _row(bag[:MAX_BAG], np.int64),
            "clock": _row([local.hour, 24 + local.weekday()], np.int64),
            "trace": _row(
                [self._event_ids.get(name, UNSEEN_EVENT) for _, name in events], np.int64
            ),
            "trace_age": _row([age for age, _ in events], np.float32),
            "past": _row([self._intent_ids.get(name, PADDING) for _, name in past], np.int64),
            "past_age": _row([age for age, _ in past], np.float32),
        }

    def _recent(
        self, items: list[str | Happening], now: int, limit: int, spacing: int
    ) -> list[tuple[float, str]]:
        """The last items that were known before `now`, oldest first, with their ages in seconds."""
        horizon = self._encoder.history_days * SECONDS_A_DAY
        aged = [
            ((now - known_at(moment, self._zone)) / 1e6, name)
            for moment, name in timed(items, now, spacing, self._zone)
        ]
        kept = sorted((item for item in aged if 0 < item[0] <= horizon), key=lambda item: -item[0])
        return kept[max(0, len(kept) - limit) :]


def _row(values: list[Any], dtype: type) -> Array:
    return np.array([values or [PADDING]], dtype)
