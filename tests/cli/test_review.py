"""`review export` and `review import`, with files as people save them."""

import openpyxl
import pandas as pd
import pytest

from askahead.errors import Refusal
from askahead.records.quotes import examples_in
from testkit.chat_bot import parking_questions
from testkit.review import review_of
from testkit.server import post
from testkit.shop import command
from testkit.traffic import CHAT, FEEDBACK, INTERPRET, labelled

ODD = ["=SUM(A1:A9) off the lamp", "'=quoted", "@you; +1", "007", "两个\n灯 \x07", '<b>"bold"</b>']
WRONG = "hello, is there a warranty on the big red lamp"


@pytest.fixture
def asked(live_bot, serve):
    """The server has answered some turns since the last night."""
    client = serve(live_bot)
    for text in [*ODD, *(f"where is order {n}" for n in range(20))]:
        post(client, INTERPRET, turns=[{"text": text}], user_id="ann")
    for number, question in enumerate(["how much is the lamp", "is the mug sold out"]):
        for text in (question, "and the blue one?"):
            reply = post(client, CHAT, shop_id="a", conversation_id=str(number), text=text)
    post(client, FEEDBACK, request_id=reply["request_id"], satisfied=False)
    labelled(client, INTERPRET, "gift_wrap", turns=[{"text": "wrap it as a present"}])
    return live_bot


def export(bot, name="turns.csv", *options):
    command("review", "export", bot.spec_path, "--output", path := bot.folder / name, *options)
    read = pd.read_excel if name.endswith("xlsx") else pd.read_csv
    return read(path, dtype=str, na_filter=False)


def load(bot, sheet, *options, **saving):
    sheet.to_csv(path := bot.folder / "done.csv", index=False, **saving)
    return command("review", "import", bot.spec_path, path, *options).output


def labels(bot):
    return review_of(bot.task.spec.database)[1].in_force()


def test_a_sheet_goes_out_and_comes_back_once_however_it_was_saved(asked):
    sheet = export(asked)
    assert {*sheet["intent"]} == {""}
    assert {"doubtful", "random", "unhappy", "waiting"} <= {*sheet["reason"]}
    assert sheet["text"].str.startswith("where is order").sum() <= 3
    assert "'=SUM(A1:A9) off the lamp" in {*sheet["text"]}
    unhappy = sheet[sheet["reason"] == "unhappy"].iloc[0]
    assert unhappy["earlier_turns"] == "user: is the mug sold out"

    sheet["intent"] = ["", *["Order Status"] * (len(sheet) - 1)]
    saved = sheet.sort_values("text").iloc[:, ::-1].rename(columns=str.upper)
    output = load(asked, saved, "--reviewer", "Ana", sep=";")
    assert f"Imported {len(sheet) - 1} labels; 1 row had no intent" in output
    assert "95% interval" in output
    assert {(each.by, each.intent) for each in labels(asked)} == {("Ana", "order_status")}
    for again in (sheet, sheet.drop(columns="turn_id")):
        assert "Imported 0 labels" in load(asked, again)
    left, done = export(asked), sheet[1:]
    assert len(left)
    assert not {*left["turn_id"]} & {*done["turn_id"]}
    assert left.merge(done, on=["text", "earlier_turns"]).empty


def test_odd_texts_stay_text_in_a_workbook_and_are_found_without_their_ids(asked):
    export(asked, "turns.xlsx")
    book = openpyxl.load_workbook(path := asked.folder / "turns.xlsx")
    sheet = book.active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    for row in range(2, sheet.max_row + 1):
        text = sheet.cell(row, 3).value
        sheet.cell(row, 4, None if "blue" in text or "\n" in text else "unk")
    sheet.delete_cols(1, 2)
    sheet.insert_rows(1)
    sheet["A1"] = "Labelled on Friday"
    book.save(path)
    command("review", "import", asked.spec_path, path)
    found = {each.item.turn.text: (each.item.turn.user_id, each.intent) for each in labels(asked)}
    assert {found[text] for text in ODD if "\n" not in text} == {("ann", "UNK")}


def test_a_refused_file_imports_nothing(asked):
    sheet = export(asked).assign(intent="price")
    typo = sheet.assign(intent=[*sheet["intent"][1:], "waranty"])
    refused = {
        f"Row {len(sheet)} has 'waranty'. The nearest is 'warranty'.*--new-intents": typo,
        "two intents": pd.concat([sheet, sheet[:1].assign(intent="stock")]),
        "text of another": sheet.assign(text=[*sheet["text"][1:], sheet["text"][0]]),
        "one turn and the text": sheet[:1].assign(text="typed over the exported words"),
        "No row": sheet.assign(intent=""),
        "no column 'intent'": sheet.drop(columns="intent"),
        "no text": pd.DataFrame({"text": ["fine", ""], "intent": "price"}),
    }
    for message, content in refused.items():
        with pytest.raises(Refusal, match=message):
            load(asked, content)
    swapped = pd.DataFrame({"text": "price", "intent": [f"turn {n}" for n in range(1_001)]})
    with pytest.raises(Refusal, match="adds at most 1,000"):
        load(asked, swapped, "--new-intents")
    with pytest.raises(Refusal, match="private data"):
        load(asked, sheet.assign(intent="ann@example.com"), "--new-intents")
    with pytest.raises(Refusal, match=r"intents\.retire"):
        load(asked.configure(intents={"retire": ["price"]}), sheet, "--new-intents")
    assert labels(asked) == []


def test_another_tools_file_is_masked_and_may_name_intents(live_bot):
    texts = ["wrap it, ann@example.com", "a ribbon", "how dear"]
    sheet = pd.DataFrame(
        {"id": 1, "Utterance": texts, "label": ["gift wrap", "Gift_Wrap", "price"]}
    )
    live_bot.configure(intents={"rename": {"price": "cost"}})
    assert "New: 'gift wrap'." in load(live_bot, sheet, "--new-intents")
    assert [each.intent for each in labels(live_bot)] == ["gift wrap", "gift wrap", "cost"]
    assert "example.com" not in labels(live_bot)[0].item.turn.text
    assert "Imported 0 labels; 3 rows had that label already" in load(live_bot, sheet)


def test_two_reviewers_get_other_turns_and_a_forgotten_user_does_not_come_back(asked):
    first = export(asked, "a.csv", "--rows", 8, "--reviewer", "ana")
    second = export(asked, "b.csv", "--reviewer", "ben")
    assert len(first) == 8
    assert not {*first["turn_id"]} & {*second["turn_id"]}
    command("forget", asked.spec_path, "--user", "ann")
    assert "Left out" in load(asked, pd.concat([first, second]).assign(intent="price"))
    assert labels(asked)
    assert not {each.item.turn.text for each in labels(asked)} & {*ODD}


def test_a_quiet_night_audits_and_queues_and_the_site_shows_it(live_bot):
    rows = {"text": [WRONG, "do you gift wrap", "<i>a ribbon"], "intent": ["price", None, None]}
    pd.DataFrame(rows).assign(user_id="bo").to_csv(live_bot.folder / "turns" / "more.csv")
    queue, _ = review_of(live_bot.task.spec.database)
    record = live_bot.log_days([7]).night(7)
    assert (record.outcome, record.warning) == ("skipped", None)
    assert (WRONG, "price", "warranty") in [(*dict(s).values(),) for s in record.audit.suspects]
    waiting = {each.turn.text: each.reason for each in queue.lease("page", "ana", 100)}
    assert waiting[WRONG] == "suspect"
    assert "do you gift wrap" in waiting
    page = live_bot.store.storage.read("reports/review.html").decode()
    assert WRONG in page

    examples = export(live_bot, "split.csv", "--intent", "Price")
    assert {*examples["labelled_as"]} == {"price"}
    assert examples["group"].astype(int).is_monotonic_increasing
    assert WRONG in examples_in(record)
    command("forget", live_bot.spec_path, "--user", "bo")
    assert WRONG not in live_bot.store.storage.read("reports/review.html").decode()


def test_a_new_topic_is_queued_whole_and_some_of_it_exported(live_bot):
    turns = pd.DataFrame({"text": parking_questions(40), "intent": None})
    turns.to_csv(live_bot.folder / "turns" / "parking.csv")
    assert "new_topic" in {*export(live_bot)["reason"]}
    queue, _ = review_of(live_bot.task.spec.database)
    (topic,) = queue.clusters().values()
    assert len(topic) > 30
    assert all("park" in each.turn.text for each in topic)


def test_a_queue_that_cannot_be_filled_is_only_a_warning(live_bot, monkeypatch):
    monkeypatch.setattr("askahead.tasks.interpret.review.queue.vote", lambda *_: 1 / 0)
    record = live_bot.log_days([7]).night(7)
    assert record.outcome == "skipped"
    assert record.warning.startswith("The review queue was not refreshed.")


def test_what_cannot_be_exported_is_refused_at_once(bot, shop):
    refused = {
        "only `interpret`": (shop, "x.csv"),
        "No model is live": (bot, "x.csv"),
        "End it in": (bot, "x.doc"),
        "part of `data.turns`": (bot, "turns/x.csv"),
        "--rows must be": (bot, "x.csv", "--rows", 0),
    }
    for message, arguments in refused.items():
        with pytest.raises(Refusal, match=message):
            export(*arguments)


@pytest.mark.slow
def test_a_named_intent_goes_live_on_the_next_night_and_the_one_after_is_quiet(live_bot):
    things = ["lamp", "mug", "scarf", "watch", "chair", "kettle"]
    forms = ["can you gift wrap the {}", "wrap the {} as a present", "gift wrap for my {} please"]
    texts = [form.format(thing) for form in forms for thing in things]
    pd.DataFrame({"text": texts, "intent": None}).to_csv(live_bot.folder / "turns" / "new.csv")
    sheet = export(live_bot).query("reason != 'suspect'")
    load(live_bot, sheet.assign(intent="gift"), "--new-intents")
    record = live_bot.log_days([7, 8]).configure(gate={"margin": 0.05}).night(7)
    assert (record.decision.rule, record.outcome) == ("reviewed", "promoted")
    asked = pd.DataFrame({"text": ["can you gift wrap the jacket"]})
    assert live_bot.predict(asked)["intent_1"][0] == "gift"
    assert live_bot.night(8).decision.rule == "quiet"
