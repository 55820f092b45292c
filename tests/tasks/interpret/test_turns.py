"""Reading, validating and splitting tables of turns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.cli.sambertcmd.pair_files import context_turns
from askahead.data.holdout import HoldoutPlan
from askahead.data.split import BY_GROUP
from askahead.data.trained_rows import TrainedRows
from askahead.demo.chats import day_of_chats
from askahead.errors import Refusal
from askahead.ingest.ingest import ingest
from askahead.tasks.interpret.inputs.conversations import Turn, turns_of
from askahead.tasks.interpret.inputs.tables import chats_around, corpus_of
from askahead.tasks.lookup import task_from
from askahead.validation.suite import validate
from testkit.shop import day

PAIRS = [("hi, there", "greet"), ("3.0", "rate"), ("NA", "greet"), ("hey", "greet"), ("5", "rate")]
CHAT = [Turn("Welcome", False), Turn("price?", True, "price"), Turn("and blue?", True, "UNK")]


@pytest.fixture
def load(tmp_path):
    def from_files(files, date=None, **keys):
        for name, content in files.items():
            text = content if isinstance(content, str) else content.to_csv(index=False)
            (tmp_path / name).write_text(text, encoding="utf-8")
        spec = {"name": "x", "task": "interpret", "data": {"turns": list(files)}, **keys}
        task = task_from(spec, tmp_path)
        return task, ingest(task, date, tmp_path / "snapshot")

    return from_files


def conversations(snapshot):
    return chats_around(snapshot.examples, np.arange(len(snapshot.examples))).conversations


def pairs(snapshot):
    return sorted((turn.text, turn.intent) for turn in turns_of(conversations(snapshot)))


def texts(count, start=0):
    numbers = range(start, start + count)
    return pd.DataFrame(
        {"text": [f"text {n}" for n in numbers], "intent": [n % 5 for n in numbers]}
    )


def split_texts(load, rows, holdout=60, live=None):
    task, snapshot = load({"t.csv": rows})
    split = HoldoutPlan(holdout, None).split(snapshot, task.spec, BY_GROUP, live)
    parts = {k: set(snapshot.examples.column("text", v).tolist()) for k, v in vars(split).items()}
    return parts, TrainedRows.by_group(snapshot.examples, np.union1d(split.train, split.dev))


@pytest.mark.parametrize(
    "content",
    [
        'text,intent\n"hi, there",greet\n3.0,rate\nNA,greet\nhey,greet\n5,rate\n',
        "Examples\n\nLabel;Text\ngreet;hi, there\nrate;3.0\n;\ngreet;NA\ngreet;hey\nrate;5\n",
        "hi, there\tgreet\n3.0\trate\nNA\tgreet\nhey\tgreet\n5\trate\n",
        'greet,"hi, there"\nrate,3.0\ngreet,NA\ngreet,hey\nrate,5\n',
    ],
    ids=["clean", "titled", "no header", "label first"],
)
def test_a_plain_file_of_text_and_label(load, content):
    assert pairs(load({"t.csv": content})[1]) == sorted(PAIRS)


def test_in_a_tab_separated_file_a_quotation_mark_may_be_the_users_own(load):
    lines = ['"where is it', "hello", 'the screen is 15"']
    _, snapshot = load({"t.tsv": "text\tintent\n" + "".join(f"{line}\ta\n" for line in lines)})
    assert pairs(snapshot) == [(line, "a") for line in sorted(lines)]


def test_a_renamed_optional_column_need_be_in_only_one_file(load):
    files = {"seed.csv": texts(60), "logs.csv": texts(9, 100).assign(at="2026-03-02")}
    assert not any(
        check.problem for check in validate(*load(files, columns={"timestamp": "at"})).checks
    )
    checks = validate(*load(files, columns={"timestamp": "att"})).checks
    assert any("no file" in (check.problem or "") for check in checks)


RASA = """version: "3.1"
nlu:
- intent: book
  examples: |
    - fly to [Paris](city) on [monday]{"entity": "day", "value": "Mon"}
    - from [NY](city:New York) (one way) [sic]
    - [Rome][{"entity": "city"}, {"entity": "place"}] - today
- intent: no
  metadata: {sentiment: negative}
  examples:
  - text: |
      no
    metadata: {}
- synonym: New York
  examples: |
    - NYC
- regex: zip
  examples: |
    - \\d{5}
"""


def test_a_rasa_project_gives_its_examples_without_markup(tmp_path):
    (tmp_path / "nlu.yml").write_text(RASA)
    (tmp_path / "stories.yml").write_text("stories:\n- story: a\n  steps:\n  - intent: book\n")
    task = task_from({"name": "x", "task": "interpret", "data": {"turns": "."}}, tmp_path)
    assert pairs(ingest(task, None, tmp_path / ".snapshot")) == [
        ("Rome - today", "book"),
        ("fly to Paris on monday", "book"),
        ("from NY (one way) [sic]", "book"),
        ("no", "no"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "conversation_id,turn,role,text,intent\n"
        "7,10,User,and blue?,unk\n7,2,BOT,Welcome,greet\n7.0,9,customer,price?,price\n",
        "conversation_id,role,text,intent\n7,agent,Welcome,\n"
        "7,user,price?,price\n7,,and blue?,UNK\n",
        "Session ID,Speaker,Message,Label,Timestamp\n7,user,price?,price,2026-03-02 10:01\n"
        "7,user,and blue?,UNK,2026-03-02 10:01\n7,assistant,Welcome,,2026-03-02 10:00\n",
    ],
    ids=["by number", "by file order", "by time"],
)
def test_a_conversation_is_put_in_order(load, content):
    assert conversations(load({"t.csv": content})[1]) == [CHAT]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "text,intent,role\na,b,user\nc,d,manager\n", "Row 2 of .* role 'manager'"),
        ("t.csv", "text,intent,turn\na,b,first\n", "Row 1 of .* turn 'first'. Number"),
        ("t.csv", "text,intent,timestamp\na,b,2026-03-02\nc,d,\n", "Row 2 of .* no timestamp"),
        ("t.csv", "text,label,category\na,b,c\n", "no column 'intent'"),
        ("t.csv", "Frage,Absicht\n" + "".join(f"q{n},a\n" for n in range(9)), "no column 'text'"),
        ("t.yml", "stories: []\n", "no examples under `nlu`"),
        ("t.yml", "nlu: [", "Mend the YAML"),
        ("t.yml", "nlu: {intent: a}", "`nlu` is not a list"),
        ("t.yml", "nlu:\n- intent: a\n  examples: [[b]]", "intent 'a' has an example that is not"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(load, name, content, message):
    with pytest.raises(Refusal, match=message):
        load({name: content})


def problems(load, rows):
    return [check.problem for check in validate(*load({"t.csv": rows})).checks if check.problem]


def test_validation_passes_what_real_logs_have_and_stops_what_they_should_not(load):
    turns = day_of_chats(day(0), 60)
    twice_labelled = turns.assign(text=turns["text"].where(turns.index % 9 > 0, "yes"))
    assert problems(load, pd.concat([twice_labelled, twice_labelled[:5]])) == []
    (problem,) = problems(load, pd.concat([turns, turns[1:2].assign(text="other")]))
    assert "share a conversation_id and turn with a row that differs: 20260302-0 / 1" in problem
    (problem,) = problems(load, turns.assign(text=""))
    assert "labelled turns have no text" in problem
    (problem,) = problems(load, texts(30))
    assert problem.endswith(
        "has 30 rows with an intent, and training takes at least 50. Add labelled rows."
    )


def test_no_conversation_is_cut_and_the_candidate_sees_nothing_of_the_holdout(load):
    turns = day_of_chats(day(0), 200).assign(text=lambda rows: rows["conversation_id"])
    turns.loc[turns["conversation_id"].str.endswith("7"), "intent"] = None
    task, snapshot = load({"t.csv": turns})
    split = HoldoutPlan(80, None).split(snapshot, task.spec, BY_GROUP, None)
    train, dev, holdout = (
        set(snapshot.examples.column("conversation_id", rows).tolist())
        for rows in vars(split).values()
    )
    assert len(train | dev | holdout) == len(train) + len(dev) + len(holdout) == 180
    assert min(int(chat.split("-")[1]) for chat in holdout) > 140
    corpus = corpus_of(snapshot.examples, split)
    start = turns.loc[turns["text"].isin(holdout), "timestamp"].min()
    earlier = {*turns.loc[turns["timestamp"] <= start, "text"]}
    assert {turn.text for turn in turns_of(corpus.train)} == earlier - dev - holdout
    assert {turn.text for turn in turns_of(corpus.dev)} == dev


def test_an_undated_split_goes_by_the_text_and_not_by_order_or_label(load):
    rows = texts(400)
    parts, _ = split_texts(load, rows)
    relabelled = rows.assign(intent=rows.index // 100).sample(frac=1, random_state=0)
    assert split_texts(load, relabelled)[0] == parts
    copies, _ = split_texts(
        load, pd.concat([rows, rows.assign(text=rows["text"].str.upper() + "!")])
    )
    assert {text.upper() + "!" for text in copies["holdout"] if text.islower()} < copies["holdout"]


def test_a_later_holdout_has_nothing_that_the_live_model_trained_on(load):
    first, live = split_texts(load, texts(400))
    second, _ = split_texts(load, texts(500), holdout=120, live=live)
    assert len(second["holdout"]) == 120
    assert not second["holdout"] & (first["train"] | first["dev"])


def test_renumbering_undated_conversations_moves_none_and_corrects_nothing(load):
    rows = texts(400).assign(conversation_id=lambda rows: rows.index // 2)
    parts, live = split_texts(load, rows)
    renumbered = rows.assign(conversation_id=999 - rows["conversation_id"])
    assert split_texts(load, renumbered, live=live)[0] == parts
    assert not live.is_corrected_by(load({"t.csv": renumbered})[1].examples)


@pytest.mark.parametrize(
    ("edit", "corrects"),
    [
        (lambda rows: rows.assign(intent=rows["intent"].mask(rows.index == 7, 0)), True),
        (lambda rows: rows[rows["intent"] != 3], True),
        (lambda rows: pd.concat([rows[20:], texts(20, 500), rows[30:31].assign(intent=4)]), False),
    ],
    ids=["relabelled", "intent removed", "rolled on"],
)
def test_corrections_are_told_from_a_file_that_only_moves_on(load, edit, corrects):
    _, live = split_texts(load, texts(200))
    assert live.is_corrected_by(load({"t.csv": edit(texts(200))})[1].examples) == corrects


def test_three_examples_of_each_intent_can_be_split(load):
    parts, _ = split_texts(load, texts(63).assign(intent=lambda rows: rows.index % 21), holdout=25)
    assert [len(part) for part in parts.values()] == [32, 10, 21]


def test_every_intent_keeps_rows_to_train_on(load):
    rare = texts(60, start=1_000).assign(intent=lambda rows: "rare " + rows["text"])
    parts, _ = split_texts(load, pd.concat([texts(300), rare]))
    assert set(rare["text"]) < parts["train"]


def test_one_endless_conversation_cannot_be_split(load):
    with pytest.raises(Refusal, match="check that `conversation_id` differs"):
        split_texts(load, texts(300).assign(conversation_id="same"))


def test_undated_examples_stay_in_the_window_that_old_logs_leave(load):
    logs = pd.concat([day_of_chats(day(number), 5) for number in (0, 200)])
    _, snapshot = load({"seed.csv": texts(9), "logs.csv": logs})
    assert snapshot.info.date == day(200)
    recent = day_of_chats(day(200), 5)["intent"].count()
    assert len(snapshot.window(90, labelled=True)) == 9 + recent


@given(st.lists(st.tuples(st.from_regex("[a-z?]+( [a-z]+)?", fullmatch=True), st.booleans())))
def test_a_marked_context_gives_its_turns_back(turns):
    marked = " ".join(f"{'[QUE]' if by_user else '[ANS]'} {text}" for text, by_user in turns)
    assert context_turns(marked) == [Turn(*turn) for turn in turns]


@pytest.mark.parametrize("between", ["\n", " ||| ", " [SEP] "])
def test_an_unmarked_context_ends_with_the_agent(between):
    expected = [Turn("hi", False), Turn("price?", True), Turn("29", False)]
    assert context_turns(between.join(["hi", "price?", "29"])) == expected
