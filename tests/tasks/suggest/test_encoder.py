"""The limit on the size of the feature vocabularies."""

import numpy as np

from askahead.tasks.suggest import encoder


def test_past_the_limit_on_all_values_the_rarest_count_as_unseen(monkeypatch):
    monkeypatch.setattr(encoder, "MAX_VALUES_IN_ALL", 3)
    counts = [np.array([9, 5, 4]), np.array([7, 4, 1])]
    assert [encoder._count_threshold(counts, least) for least in (3, 8)] == [5, 8]
    assert encoder._count_threshold(counts[:1], 1) == encoder._count_threshold([], 1) == 1
