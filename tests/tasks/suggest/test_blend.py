"""A trained model with fresh counts, as the night scores it and as the server does."""

import numpy as np
import pandas as pd
import pytest

from askahead.ingest.ingest import ingest
from askahead.records.evaluation import Evaluation
from askahead.scoring.scorer import rank
from askahead.tasks.suggest.blend.info import BLEND_INFO_FILE
from askahead.tasks.suggest.counts import write_counts
from askahead.tasks.suggest.queries import SuggestQuery
from askahead.tasks.suggest.responder import SuggestResponder
from testkit.shop import Shop, day

NEW = "a_new_intent"


def with_new_intent(rows):
    return rows.assign(intent=rows["intent"].mask(rows["region"] == "north", NEW))


@pytest.fixture
def bundle(live_shop):
    with live_shop.store.bundle(live_shop.store.live().version) as folder:
        yield folder


def scores_on(shop, bundle, number, folder):
    """Each request of a day, by its id, with its score for each intent that it may be given."""
    snapshot, scorer = ingest(shop.task, None, folder), shop.task.inference.load_scorer(bundle)
    table, rows = snapshot.examples, snapshot.recent(10)
    scores = np.concatenate(list(scorer.scores(table, rows, snapshot)))
    found = pd.DataFrame(scores, table.column("request_id", rows).tolist(), scorer.intents)
    return found[table.days[rows] == np.datetime64(day(number))].loc[:, lambda each: each.any()]


def query_of(shop, row, days):
    def history(table, column):
        rows = pd.concat(pd.read_parquet(shop.log(number, table)) for number in days)
        own = rows[(rows["user_id"] == row["user_id"]) & (rows["timestamp"] < row["timestamp"])]
        pairs = own.sort_values("timestamp", kind="stable")[[column, "timestamp"]].to_numpy()
        return [{"name": name, "timestamp": time} for name, time in pairs]

    features = row.drop(["request_id", "user_id", "timestamp", "intent"]).dropna().to_dict()
    events, intents = history("events", "event"), history("requests", "intent")
    return SuggestQuery(features=features, events=events, past_intents=intents)


def test_deleting_a_label_and_everything_later_changes_no_score(live_shop, bundle, tmp_path):
    shop = live_shop.log_days([7], rows=100).log_days([8, 9], rows=100, edit=with_new_intent)
    with_all, rows = scores_on(shop, bundle, 8, tmp_path / "all"), shop.rows(8)
    shop.log(9).unlink()
    for cut in np.random.default_rng(0).choice(rows["timestamp"], 3):
        earlier = rows[rows["timestamp"] <= cut]
        unlabelled = earlier["intent"].mask(earlier["timestamp"] == cut)
        earlier.assign(intent=unlabelled).to_parquet(shop.log(8))
        found = scores_on(shop, bundle, 8, tmp_path / str(len(earlier)))
        pd.testing.assert_frame_equal(found, with_all.loc[found.index], atol=1e-5)
        assert len(found) == len(earlier)


@pytest.mark.parametrize("number", [8, 11], ids=["the next day", "after days with no rows"])
def test_the_responder_with_the_last_memory_agrees_with_the_scorer(
    live_shop, bundle, tmp_path, number
):
    shop = live_shop.log_days([7, number], rows=100, edit=with_new_intent)
    write_counts(shop.task.spec, ingest(shop.task, day(7), tmp_path / "night"), tmp_path / "memory")
    responder = SuggestResponder(bundle, memory=tmp_path / "memory")
    expected = scores_on(shop, bundle, number, tmp_path / "all")
    rows = shop.rows(number).sample(10, random_state=0)
    asked = [
        (query_of(shop, row, [*range(8), number]), row["timestamp"].value // 1000)
        for _, row in rows.iterrows()
    ]
    wanted = expected.loc[rows["request_id"], responder.intents].to_numpy()
    alone = np.array([responder.scores(*each) for each in asked])
    assert alone == pytest.approx(wanted, abs=1e-5)
    together = responder.batch_scores([(SuggestQuery(), asked[0][1]), *asked])
    assert together[1:] == pytest.approx(alone, abs=1e-6)


def test_an_intent_that_is_a_day_old_is_suggested_and_explained(live_shop, bundle, tmp_path):
    shop = live_shop.log_days([7], edit=with_new_intent)
    write_counts(shop.task.spec, ingest(shop.task, day(7), tmp_path / "night"), tmp_path / "memory")
    responder = SuggestResponder(bundle, memory=tmp_path / "memory")
    time, new = pd.Timestamp(day(8)).value // 1000, responder.intents.index(NEW)
    north, south = (
        SuggestQuery(features={"region": region, "tier": "basic"}, explain=True)
        for region in ("north", "south")
    )
    assert responder.scores(north, time).argmax() == new != responder.scores(south, time).argmax()
    assert responder.details(north, time, [new])["drivers"][NEW][0].feature == "region"

    without_memory = SuggestResponder(bundle)
    assert NEW not in without_memory.intents
    assert without_memory.scores(north, time).sum() == pytest.approx(1)


def test_the_counts_take_over_from_a_network_that_has_gone_stale(live_shop, bundle, tmp_path):
    intents = live_shop.rows(6)["intent"].value_counts().index
    reversed_ = dict(zip(intents, intents[::-1], strict=True))
    shop = live_shop.log_days(
        range(30, 37), rows=300, edit=lambda rows: rows.replace({"intent": reversed_})
    )
    snapshot = ingest(shop.task, day(36), tmp_path / "night")

    def hit_rate():
        scorer = shop.task.inference.load_scorer(bundle)
        return rank(scorer, snapshot.examples, snapshot.recent(1), snapshot).per_row("hr@1").mean()

    blended = hit_rate()
    (bundle / BLEND_INFO_FILE).unlink()
    assert blended > hit_rate() + 0.15


@pytest.mark.parametrize(
    ("days", "model"), [([0, 1], {"preset": "paper", "hidden_sizes": [32]}), ([0], {})]
)
def test_the_paper_preset_and_a_single_day_give_the_network_alone(tmp_path, days, model):
    shop = Shop(tmp_path).log_days(days, rows=300).configure(model=model, training={"epochs": 1})
    version = shop.night(days[-1]).candidate_version
    assert BLEND_INFO_FILE not in shop.store.manifest(version).files


@pytest.mark.slow
def test_the_accuracy_of_a_blend_is_estimated_without_its_holdouts_overconfidence(shop):
    def overconfident(artifacts):
        found = Evaluation.load(artifacts / "evaluation")
        found.model_copy(update={"overconfidence": 0.4}).save(artifacts / "evaluation")

    shop.night(6, before={"gate": overconfident})
    (estimate,) = shop.log_days([7]).night(7).drift.estimates
    assert estimate.expected == pytest.approx(estimate.actual, abs=0.1)
