"""Two versions of a `suggest` model: the first, and a later one that knows a new campaign."""

import json
import shutil

import pandas as pd
import pytest

import askahead
from askahead.errors import Refusal
from askahead.registry.store import Damaged
from testkit.server import post
from testkit.shop import SALE, Shop, command, day
from testkit.traffic import SUGGEST, labelled

pytestmark = pytest.mark.slow

LAUNCH = SALE | {"launch": "refund_status"}
CARD = "4111 1111 1111 1111"


@pytest.fixture(scope="module")
def _second_night(_first_night, tmp_path_factory):
    shop = Shop(shutil.copytree(_first_night.folder, tmp_path_factory.mktemp("two") / "shop"))
    assert shop.log_days([7], LAUNCH, rows=1500).night(7).outcome == "promoted"
    return shop.log_days([8], LAUNCH).configure(gate={"slices": ["launch"]})


@pytest.fixture
def shop(_second_night, tmp_path):
    return Shop(shutil.copytree(_second_night.folder, tmp_path / "shop"))


def compared(shop, *more):
    result = command("compare", shop.spec_path, *shop.store.pointer().lineage, *more, "--json")
    return json.loads(result.stdout)


def test_a_comparison_is_made_of_each_versions_own_predictions(shop):
    project, rows = askahead.load(shop.spec_path), shop.rows(8).sample(frac=1, random_state=0)
    old, new = map(project.model, shop.store.pointer().lineage)
    found = project.compare(old, new, rows)
    a, b = (each.predict(rows)["intent_1"].to_numpy() for each in (old, new))
    truth = rows["intent"].to_numpy()
    assert found.agreement == pytest.approx((a == b).mean())
    assert found.metrics == {old.version: old.evaluate(rows), new.version: new.evaluate(rows)}
    for listed, right, wrong in ((found.fixed, b, a), (found.broken, a, b)):
        expected = ((right == truth) & (wrong != truth)).nonzero()[0]
        assert [row.number - 1 for row in listed.examples] == list(expected)
        assert [(r.truth, r.a, r.b) for r in listed.examples] == [
            (truth[at], a[at], b[at]) for at in expected
        ]
    main = found.differences[0]
    assert (main.metric, main.difference) == ("mrr@6", pytest.approx(main.b - main.a))
    assert 0 < main.low < main.difference < main.high
    assert max(found.slices, key=lambda each: each.difference).slice == "launch = enrolled"
    assert (found.notes, set(found.trained_on.values())) == ([], {0})


def test_the_terminal_says_which_is_better_and_what_was_trained_on(shop):
    old, new = shop.store.pointer().lineage
    shown = command("compare", shop.spec_path, "live", old, shop.log(7)).stdout
    assert "B is worse than A in MRR@6, on 1,500 labelled rows." in shown
    assert f"{new} trained on" in shown
    assert f"{old} trained on" not in shown
    assert "rows that neither version" in shown


def test_a_file_needs_no_labels_and_old_names_are_the_new_ones(shop):
    shop.rows(8).drop(columns="intent").to_csv(file := shop.folder / "new.csv", index=False)
    found = compared(shop.configure(intents={"rename": {"refund_status": "money"}}), file)
    assert (found["rows"], found["labelled_rows"], found["differences"]) == (500, 0, [])
    assert found["changes"][0]["b"] == "money"
    assert sum(each["count"] for each in found["changes"]) == found["changed"] > 0


def test_evaluate_names_the_version_that_it_scored(shop):
    old, new = shop.store.pointer().lineage
    result = command("evaluate", shop.spec_path, shop.log(8), "--version", old, "--json")
    found = json.loads(result.stdout)
    assert (found["version"], found["live_version"]) == (old, new)
    assert found["mrr@6"] == compared(shop, shop.log(8))["metrics"][old]["mrr@6"]


def test_a_version_that_cannot_be_scored_says_why(shop):
    project, (old, new) = askahead.load(shop.spec_path), shop.store.pointer().lineage
    with pytest.raises(Refusal, match=f"no version '{old[:-1]}'. Did you mean '{old}'"):
        project.compare(old[:-1], new)
    with pytest.raises(Refusal, match="has logged no request"):
        project.compare(old, new)
    shop.store.storage.write(f"versions/{old}/model.onnx", b"half a file")
    with pytest.raises(Damaged, match=r"model\.onnx does not match its checksum"):
        project.model(old)


def send(client, rows, source=None):
    """Return the first suggestion for each row. With a `source`, feedback gives its label."""
    for row in rows.to_dict("records"):
        names = row.keys() - {"request_id", "user_id", "timestamp", "intent"}
        features = {name: row[name] for name in names if pd.notna(row[name])}
        body = {"user_id": row["user_id"], "request_id": row["request_id"], "features": features}
        if source:
            reply = labelled(client, SUGGEST, row["intent"], source, **body)
        else:
            reply = post(client, SUGGEST, **body)
        yield reply["intents"][0]["intent"]


def test_the_log_is_replayed_as_it_was_served(shop, serve):
    rows = shop.rows(8).drop_duplicates("user_id").assign(region=CARD)[:90]
    shop.log(8).unlink()
    client = serve(shop)
    served = [*send(client, rows[:30]), *send(client, rows[30:50], "click")]
    served += send(client, rows[50:], "agent")
    found = compared(shop.configure(serving={"learn": False}))
    assert (found["source"], found["rows"], found["labelled_rows"]) == ("traffic", 90, 40)
    assert found["notes"] == ["Left out 20 labels from users, who can click only what was shown."]
    assert found["metrics"][found["b"]]["hr@1"] == (rows["intent"] == served)[50:].mean()
    answers = dict(zip(rows["request_id"], served, strict=True))
    examples = [row for change in found["changes"] for row in change["examples"]]
    assert examples
    for each in examples:
        assert each["b"] == answers[each["row"].split(",")[0].removeprefix("request_id: ")]
    assert CARD not in json.dumps(found)

    assert command("forget", shop.spec_path, "--user", rows["user_id"].iloc[-1]).exit_code == 0
    assert (compared(shop)["rows"], compared(shop)["labelled_rows"]) == (89, 39)
    shop.rule("exclude", 9, (pd.Timestamp.now().date() - day(0)).days + 1)
    with pytest.raises(Refusal, match="all excluded"):
        compared(shop)


@pytest.mark.parametrize("words", [["promote"], ["canary", "start"]])
def test_a_person_cannot_release_a_version_that_fails_a_pinned_case_unawares(shop, words):
    old, _ = shop.store.pointer().lineage
    release = *words, shop.configure(gate={"must_pass": "pins.csv"}).spec_path, old
    with pytest.raises(Refusal, match=r"cannot be checked .* Found no data"):
        command(*release)
    (shop.folder / "pins.csv").write_text("sale,intent\nenrolled,coupon_problem\n,refund_limit\n")
    with pytest.raises(Refusal, match=r"would get 1 pinned case wrong\. Row 2 of pins\.csv"):
        command(*release)
    assert command(*release, "--override", "--reason", "the case is wrong").exit_code == 0
    assert old in shop.store.pointer().serving
