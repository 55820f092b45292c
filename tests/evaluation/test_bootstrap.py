"""Bootstrap intervals for the difference between two models."""

import numpy as np
import pytest

from askahead.evaluation.bootstrap import paired_interval


def test_the_interval_matches_theory_on_many_rows():
    differences = np.repeat([-1.0, 0, 1], [200, 1500, 300])
    half_width = 1.96 * differences.std() / np.sqrt(2000)
    expected = (0.05 - half_width, 0.05 + half_width)
    assert paired_interval(differences, 0.025, np.arange(len(differences))) == pytest.approx(
        expected, abs=0.002
    )


def test_a_few_rows_prove_nothing_but_a_dozen_can():
    assert paired_interval(np.full(2, -0.5), 0.005, np.arange(2))[1] >= 0
    assert paired_interval(np.full(12, -1.0), 0.005, np.arange(12))[1] < 0


def test_turns_of_one_conversation_count_as_one_piece_of_evidence():
    differences, conversations = np.repeat([-1.0, 0], [20, 180]), np.arange(200) // 10
    assert paired_interval(differences, 0.005, np.arange(len(differences)))[1] < 0
    assert paired_interval(differences, 0.005, conversations)[1] >= 0
