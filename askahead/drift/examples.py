"""Picks users' messages that show a reader what a drifted signal looks like."""

import itertools

import pyarrow as pa

from askahead.drift.profiles import Profile
from askahead.records.drift import Example

_VALUES = 3
_EXAMPLES = 6
_CHARACTERS = 200


def telling_examples(profile: Profile, cells: pa.Array, texts: pa.Array) -> tuple[Example, ...]:
    """Pick example messages for the values whose share of the rows grew most."""
    before, now = profile.tally(), profile.binner.instances(cells)
    shares = dict(zip(profile.values, before.counts.sum(axis=0) / before.rows.sum(), strict=False))
    growth = now.counts() / len(cells) - [shares.get(name, 0) for name in now.names]
    grown = [code for code in (-growth).argsort(kind="stable") if growth[code] > 0]
    if len(grown) and growth[grown[0]] * len(cells) >= _EXAMPLES:
        grown = [code for code in grown[:_VALUES] if growth[code] >= growth[grown[0]] / 3]
    by_value = [
        [
            Example(value=now.names[code], text=text[:_CHARACTERS])
            for text in texts.take(now.rows[now.codes == code])
            .drop_null()
            .unique()[:_EXAMPLES]
            .tolist()
        ]
        for code in grown[:_EXAMPLES]
    ]
    interleaved = filter(None, itertools.chain(*itertools.zip_longest(*by_value)))
    return tuple(itertools.islice(interleaved, _EXAMPLES))
