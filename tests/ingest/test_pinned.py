import pandas as pd
import pytest

from askahead.errors import Refusal
from askahead.ingest.ingest import ingest
from askahead.ingest.pinned import add_pinned
from askahead.runners.placement import for_cluster
from testkit.shop import day

CASE = "text,intent\nhow much is the lamp,price\n"


@pytest.fixture
def bot(bot):
    return bot.log_days([0], chats=20)


def read(bot, content, name="turns/pinned.csv"):
    """Return the snapshot, and the warnings."""
    if content is not None:
        (bot.folder / name).write_text(content)
        bot.configure(gate={"must_pass": name})
    snapshot, warnings = ingest(bot.task, day(0), bot.folder / "snapshot"), []
    add_pinned(bot.task, snapshot, [], warnings.append)
    return snapshot, warnings


def labels(snapshot):
    return snapshot.pinned.column("intent").drop_null().to_pylist()


def test_the_file_adds_nothing_to_the_data_and_takes_nothing_from_it(bot):
    fingerprint, rows = bot.task.spec.fingerprint, bot.rows(0)
    snapshot, warnings = read(bot, rows[:20].to_csv(index=False) + "new,0,2026-03-02,user,hi,unk\n")
    assert (len(snapshot.examples), snapshot.info.duplicates, warnings) == (len(rows), 0, [])
    assert sorted(labels(snapshot)) == sorted([*rows["intent"][:20].dropna(), "UNK"])
    assert bot.task.spec.fingerprint == fingerprint


def test_a_file_that_the_data_names_itself_is_still_data(bot):
    snapshot, _ = read(bot.configure(data={"turns": ["turns", "both.csv"]}), CASE, "both.csv")
    assert len(snapshot.examples) == len(bot.rows(0)) + 1


def test_the_file_may_lie_among_the_data_in_a_bucket(bot, bucket):
    (bot.folder / "turns/pinned.csv").write_text(CASE)
    bot.move_to(f"s3://{bucket}/bot").configure(gate={"must_pass": "turns/pinned.csv"})
    with pytest.raises(Refusal, match=r"`gate\.must_pass` is .* which a cluster cannot reach"):
        for_cluster(bot.task.spec)
    snapshot, _ = read(
        bot.configure(gate={"must_pass": f"s3://{bucket}/bot/turns/pinned.csv"}), None
    )
    assert (len(snapshot.examples), labels(snapshot)) == (len(bot.rows(0)), ["price"])


def test_cases_follow_renames_are_masked_and_those_that_check_nothing_are_named(bot):
    bot.configure(intents={"rename": {"price": "cost"}, "retire": ["stock"]})
    content = CASE.replace("lamp", "lamp for ann@example.com") + "any mug left,stock\nhello,\n"
    snapshot, (warning,) = read(bot, content)
    assert labels(snapshot) == ["cost"]
    assert "ann@" not in pd.read_parquet(snapshot.pinned.path).to_string()
    assert "the cases of 'stock' check nothing" in warning
    assert "no intent is given for 1 row" in warning


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Found no data at"),
        ("", "is empty"),
        ("text,intent\n", "No row of .* has an intent"),
        ("text,intent\nhello,\n", "No row of .* has an intent"),
        ("text,note\nhello,there\n", "has no column 'intent'"),
        (CASE + "is it sold out,stok\n", "Row 2 of .* 'stok'.* Did you mean 'stock'"),
        (CASE + "is it sold out,Stock\n", "Did you mean 'stock'"),
        (CASE + "hello,UNK\n" * 10_000, "has 10,001 cases, and the limit is 10,000"),
    ],
    ids=range(8),
)
def test_a_file_that_could_not_do_its_job_is_refused(bot, content, message):
    with pytest.raises(Refusal, match=rf"`gate\.must_pass`: .*{message}"):
        read(bot.configure(gate={"must_pass": "missing.csv"}), content)
