"""Simulates the logs of a shop's bot: users' requests, and the page views before them."""

import datetime as dt
import itertools

import numpy as np
import pandas as pd

_TOPICS = ["order", "refund", "delivery", "payment", "account", "coupon", "warranty", "invoice"]
_ACTIONS = ["status", "change", "cancel", "problem", "cost", "delay", "history", "help", "limit"]
INTENTS = np.array([f"{topic}_{action}" for action, topic in itertools.product(_ACTIONS, _TOPICS)])

_USER_FEATURES = {
    "tier": ["basic", "plus", "premium"],
    "region": ["north", "south", "east", "west", "abroad"],
}
_REQUEST_FEATURES = {
    "channel": ["app", "web", "phone"],
    "last_order": ["placed", "shipped", "late", "delivered", "returned"],
}


class Bot:
    """Draws each intent from a long-tailed popularity, the features and the user's own habit."""

    def __init__(self, users: int, seed: int) -> None:
        self._seed = seed
        random = np.random.default_rng(seed)
        self._popularity = -1.1 * np.log(np.arange(1, len(INTENTS) + 1))
        self._habits = random.choice(len(INTENTS), users, p=_softmax(self._popularity))
        self._user_features = {
            name: random.choice(values, users) for name, values in _USER_FEATURES.items()
        }
        self._logit_shifts = {
            (name, value): random.normal(0, 0.9, len(INTENTS))
            for name, values in (_USER_FEATURES | _REQUEST_FEATURES).items()
            for value in values
        }

    def day(
        self, date: dt.date, rows: int, campaigns: dict[str, str]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return a day's requests and events. `campaigns` maps features to intents they boost."""
        random = np.random.default_rng([self._seed, date.toordinal()])
        users = random.integers(len(self._habits), size=rows)
        features = {name: values[users] for name, values in self._user_features.items()}
        features |= {
            name: random.choice(values, rows) for name, values in _REQUEST_FEATURES.items()
        }

        logits = np.tile(self._popularity, (rows, 1))
        for (name, value), shift in self._logit_shifts.items():
            logits[features[name] == value] += shift
        logits[np.arange(rows), self._habits[users]] += 2.5
        for name, intent in campaigns.items():
            reached = random.random(rows) < 0.35
            features[name] = np.where(reached, np.array("enrolled", object), np.array(None))
            logits[reached] += 8 * (intent == INTENTS)
        intents = INTENTS[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]

        seconds = np.sort(random.integers(3600, 86_400, rows))
        requests = pd.DataFrame(
            {
                "request_id": [f"{date:%Y%m%d}-{row}" for row in range(rows)],
                "user_id": [f"user-{user}" for user in users],
                "timestamp": pd.Timestamp(date, tz="UTC") + pd.to_timedelta(seconds, unit="s"),
                "intent": intents,
                "basket_value": random.lognormal(3.5, 0.8, rows).round(2),
                **features,
            }
        )
        return requests, _browsing(requests, random)


def _browsing(requests: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Generate a few page views before each request, about half of them on its topic."""
    views = requests.loc[requests.index.repeat(random.poisson(2, len(requests)))]
    topics = views["intent"].str.split("_").str[0]
    pages = topics.where(random.random(len(views)) < 0.5, random.choice(_TOPICS, len(views)))
    lead = pd.to_timedelta(random.integers(5, 1800, len(views)), unit="s")
    events = views[["user_id"]].assign(timestamp=views["timestamp"] - lead, event="view_" + pages)
    return events.sort_values("timestamp")


def _softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits) / np.exp(logits).sum()
