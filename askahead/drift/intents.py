"""Finds intents that the live model does not know, and those that users now rarely ask for."""

from collections import Counter

import numpy as np
from scipy import special

from askahead.data.labels import INTENTS_SIGNAL, by_label_source
from askahead.data.period import Period
from askahead.drift.baseline import Baseline
from askahead.records.drift import NewestLabels, Share

_MOST_NAMED = 20
_FADED = 1 / 3  # an intent is fading below this fraction of its earlier share
_FALSE_ALARM_RATE = 0.01  # the probability that any steady intent is reported as fading


def new_and_fading(
    period: Period, baseline: Baseline, known: set[str]
) -> tuple[list[Share], list[Share], NewestLabels]:
    """Return the new intents, the fading ones, and the labels that theirs are shares of."""
    table = period.snapshot.examples
    rows = period.independent(by_label_source(table, period.labelled)[INTENTS_SIGNAL])
    every_label = table.column("intent", period.labelled).tolist()
    unknown = Counter(intent for intent in every_label if intent not in known)
    new = [
        Share(value=intent, before=0, after=count / len(every_label))
        for intent, count in unknown.most_common(_MOST_NAMED)
    ]
    days = np.unique(period.days_of(period.labelled)).tolist() or [period.snapshot.info.date]
    labels = NewestLabels(
        first_day=days[0],
        last_day=days[-1],
        rows=len(every_label),
        unknown=unknown.total(),
        compared=len(rows),
    )
    now, fading = Counter(table.column("intent", rows).tolist()), []
    for profile in (
        each
        for each in baseline.profiles
        if (each.kind, each.name) == ("intents", INTENTS_SIGNAL) and len(rows)
    ):
        shares = profile.tally().counts.sum(axis=0) / sum(profile.rows)
        fading = [
            Share(value=intent, before=share, after=now[intent] / len(rows))
            for intent, share in zip(profile.values, shares, strict=False)
            if now[intent] < _FADED * share * len(rows)
            and special.bdtr(now[intent], len(rows), share) < _FALSE_ALARM_RATE / len(shares)
        ]
    return new, sorted(fading, key=lambda each: -each.before)[:_MOST_NAMED], labels
