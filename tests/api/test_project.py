"""The Python API."""

import pandas as pd
import pytest

import askahead
from askahead.api.prediction import predict
from testkit.shop import day


@pytest.mark.slow
def test_a_notebook_predicts_what_the_command_does(live_shop):
    project = askahead.load(live_shop.spec_path)
    model, rows = project.live_model(), live_shop.rows(6)
    expected = predict(live_shop.task, str(live_shop.log(6)), 2).to_pandas()
    pd.testing.assert_frame_equal(model.predict(rows[::-1], top_k=2), expected[::-1], atol=1e-6)
    assert model.evaluate(rows)["hr@1"] == (expected["intent_1"] == rows["intent"]).mean()
    result = project.run(day(-9))
    assert (result.outcome, result.live_version) == ("failed", model.version)


def test_a_frames_answers_keep_the_index_of_their_turns(live_bot):
    turns = live_bot.rows(6).set_axis(live_bot.rows(6).index * 10)
    answers = askahead.load(live_bot.spec_path).live_model().predict(turns)
    assert answers["text"].tolist() == turns.loc[answers.index, "text"].tolist()
    assert len(answers) == (turns["role"] == "user").sum()
