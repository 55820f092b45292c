"""From a user's files to a spec, the spec's schema, and the Python API."""

import json
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

import askahead
from askahead.api.prediction import predict
from askahead.demo.chats import day_of_chats
from askahead.errors import Refusal
from askahead.starter.schema import reference, schema_text, spec_schema
from askahead.tasks.lookup import load_task
from tests.shop import Shop, command, day

ROOT = Path(__file__).parents[1]
THEIRS = {"user_id": "Customer ID", "timestamp": "created_at", "intent": "label"}


@pytest.fixture
def log(shop):
    return pd.concat(map(shop.rows, range(7))).drop(columns="request_id")


@pytest.fixture
def init(tmp_path):
    """Gives the spec that it wrote, and what it said."""

    def run(*files):
        said = command("init", *(tmp_path / f for f in files), "--dir", tmp_path / "new").stdout
        spec = yaml.safe_load((tmp_path / "new" / "askahead.yaml").read_text())
        if "Fill in" not in said:
            jsonschema.validate(spec, spec_schema())
        return spec, said

    return run


def test_a_log_under_other_names_gets_to_a_live_model_with_no_edit(log, init, tmp_path):
    log = log.assign(closed=log["timestamp"], tags="gift|express").rename(columns=THEIRS)
    (tmp_path / "my log.csv").write_text("Tickets\n\n" + log.to_csv(index=False, sep=";"))
    spec, _ = init("my log.csv")
    assert (spec["task"], spec["data"]) == ("suggest", {"requests": "../my log.csv"})
    assert spec["columns"] == THEIRS
    assert spec["features"] == {"ignore": ["closed"], "multi_valued": ["tags"]}
    assert Shop.of(tmp_path / "new" / "askahead.yaml").night(6).outcome == "promoted"
    with pytest.raises(Refusal, match="File exists"):
        init("my log.csv")


def test_events_are_told_from_requests_and_daily_files_become_a_pattern(shop, init):
    spec, _ = init("shop/events", *(shop.log(n) for n in range(7)))
    assert spec["data"] == {
        "requests": "../shop/requests/[0-9]*.parquet",
        "events": "../shop/events",
    }
    assert "columns" not in spec


def test_chats_are_told_by_their_text(init, tmp_path):
    names = {"text": "what: they #said", "intent": "Topic", "role": "Speaker"}
    turns = day_of_chats(day(0), 40).rename(columns=names)
    turns.to_json(tmp_path / "chats.jsonl", orient="records", lines=True, date_format="iso")
    spec, _ = init("chats.jsonl")
    assert (spec["task"], spec["columns"], spec["drift"]) == (
        "interpret",
        names,
        {"window_days": 3},
    )


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        (lambda log: log.rename(columns={"intent": "label"}).assign(topic="a"), "intent: FILL_IN"),
        (lambda log: log.rename(columns={"user_id": "who"}), "user_id: FILL_IN"),
        (lambda log: log.assign(timestamp="03/04/2026"), "date_order: FILL_IN"),
        (lambda log: log.assign(timestamp="2026-03-04", time="09:30"), "join time to the date"),
        (lambda log: log.assign(timestamp="soon"), "'soon', which is not a time"),
        (lambda log: pd.DataFrame({"text": "is it here", "id": range(50)}), "intent: FILL_IN"),
    ],
)
def test_it_names_the_line_that_it_cannot_fill(log, init, tmp_path, edit, line):
    edit(log).to_csv(tmp_path / "log.csv", index=False)
    number = int(init("log.csv")[1].split("Fill in line ")[1].split(":")[0])
    assert line in (tmp_path / "new" / "askahead.yaml").read_text().splitlines()[number - 1]


@pytest.mark.parametrize("separator", ";\t,")
def test_a_header_in_another_language_is_found(log, init, tmp_path, separator):
    german = log[["user_id", "timestamp", "intent", "tier"]].assign(intent="account")
    german.set_axis(["Kunde", "Zeit", "Anliegen", "Tarif"], axis=1).to_csv(
        tmp_path / "log.csv", index=False, sep=separator
    )
    spec, said = init("log.csv")
    assert (spec["task"], spec["columns"]["timestamp"]) == ("suggest", "Zeit")
    assert "Kunde, Anliegen, Tarif" in said


def test_a_folder_may_hold_both_tables(shop, log, init, tmp_path):
    (tmp_path / "export").mkdir()
    events = pd.read_parquet(shop.log(0, "events")).rename(columns={"event": "action"})
    events.assign(category="a").to_csv(tmp_path / "export" / "events.csv", index=False)
    log.rename(columns={"timestamp": "opened"}).assign(time=3).to_csv(tmp_path / "export" / "t.csv")
    spec, _ = init("export")
    assert spec["data"] == {"requests": "../export/t.csv", "events": "../export/events.csv"}
    assert spec["columns"] == {"event": "action", "timestamp": "opened"}


def test_files_that_make_no_one_model_are_refused(shop, init, tmp_path):
    with pytest.raises(Refusal, match="as events"):
        init("shop/events")
    assert not (tmp_path / "new").exists()


def test_the_published_schema_and_reference_are_current():
    """If not, run `make docs`."""
    assert (ROOT / "docs" / "askahead.schema.json").read_text() == schema_text()
    assert (ROOT / "docs" / "spec.md").read_text().endswith(reference())
    assert "|  |\n" not in reference()


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("feature_specs/*.yaml"), *ROOT.glob("askahead/demo/*.yaml")]),
    ids=lambda p: p.stem,
)
def test_the_schema_takes_what_askahead_takes(path):
    spec, schema = yaml.safe_load(path.read_text()), spec_schema()
    jsonschema.validate(spec, schema)
    jsonschema.validate(json.loads(load_task(path).spec.model_dump_json()), schema)
    for slip in ({"drfit": {}}, {"training": {"device": "tpu"}}, {"model": {"preset": "huge"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(spec | slip, schema)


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
