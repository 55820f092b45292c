"""Workbooks, partitions, ids and deliveries, as other people's systems write them."""

import datetime as dt
import gzip
import io
import re
import resource
import zipfile

import boto3
import pandas as pd
import psutil
import pytest

from askahead.errors import Refusal
from askahead.files.partitions import partition_columns
from askahead.tasks.lookup import task_from
from testkit.request_files import (
    CLEAN,
    EXPECTED,
    ROWS,
    read,
    snapshot_of,
    with_times,
    workbook,
)


def show_7_as_007(book):
    book["log"]["A2"].value, book["log"]["A2"].number_format = 7, "000"


@pytest.mark.parametrize(
    "content",
    [
        workbook(log=ROWS),
        workbook(log=[["Requests of March"], [], *ROWS[:2], [], ROWS[2]]),
        workbook(log=[["Requests\nof\nMarch"], ["User\nID", *ROWS[0][1:]], *ROWS[1:]]),
        workbook(log=[[None, *row] for row in ROWS]),
        workbook(log=[*ROWS[:2], [*ROWS[2], None, "ask about this one"]]),
        workbook(notes=[["Exported on Monday"]], empty=[], log=ROWS),
        workbook(events=[["user_id", "timestamp", "event"]], log=ROWS),
        workbook(lambda book: setattr(book["old"], "sheet_state", "hidden"), log=ROWS, old=ROWS),
        workbook(show_7_as_007, log=ROWS),
        workbook(log=[line.split(",") for line in CLEAN.splitlines()]),
    ],
    ids=lambda _: "book",
)
def test_a_workbook_reads_like_the_clean_file(save, content):
    save("Excel's lock", "logs/~$March.xlsx")
    assert read(save(content, "logs/March.XLSX").parent) == EXPECTED


def test_a_formula_gives_its_result_and_text_that_starts_like_one_stays_text(save):
    rows = [ROWS[0], [*ROWS[1][:2], "=)", "=LOWER(B9)", 1]]
    with io.BytesIO() as content:
        with (
            zipfile.ZipFile(io.BytesIO(workbook(log=rows))) as a,
            zipfile.ZipFile(content, "w") as b,
        ):
            for name in a.namelist():
                part = a.read(name).replace(b'<c r="D2">', b'<c r="D2" t="str">')
                b.writestr(name, re.sub(rb"B9\)</f><v\s*(/>|></v>)", b"B9)</f><v>gold</v>", part))
        table = read(save(content.getvalue(), "r.xlsx"))
    assert (table["intent"], table["feature:plan"]) == (["=)"], ["gold"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.xlsx", workbook(a=ROWS, b=ROWS), "r.xlsx is ambiguous: the sheets 'a', 'b'"),
        ("r.xlsx", workbook(a=ROWS)[:-300], "r.xlsx cannot be read.*still being written"),
        ("r.xlsx", CLEAN, "r.xlsx cannot be read as a workbook"),
        ("r.xlsx", workbook(a=[]), "r.xlsx is empty"),
        ("r.xlsx", workbook(a=[ROWS[0], [1.2345678901234567e18, *ROWS[1][1:]]]), "was rounded"),
        ("r.csv", CLEAN.replace("007", "1.23457E+18"), "Row 1 of .*r.csv has the user_id.*rounded"),
        (
            "r.parquet",
            pd.read_csv(io.StringIO(CLEAN)).assign(user_id=2.0**53).to_parquet(),
            "rounded",
        ),
        ("r.jsonl", '{"Plan": 1}\n{"plan": 1}', "spells the key 'plan' in 2 ways"),
        ("r.xls", "", "r.xls is not in a format.*xlsx"),
        ("r.jsonl.gz", gzip.compress(b'{"user_id": 1}\n' * 99)[:-9], "r.jsonl.gz cannot be read"),
        (
            "r.jsonl",
            '{"user_id":1,"timestamp":"2026-03-04","intent":"a"}\n{"user',
            "cannot be read",
        ),
        ("r.csv", CLEAN + '9,2026-03-15,"ref', "r.csv cannot be read"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_trusted_is_refused(save, name, content, message):
    with pytest.raises(Refusal, match=message):
        read(save(content, name))


@pytest.mark.parametrize("last", ["intent", "timestamp"])
def test_a_file_cut_anywhere_in_its_last_cell_is_refused_but_a_whole_one_needs_no_break(save, last):
    times = pd.date_range("2026-03-11 10:11:12", periods=60, freq="61s")
    rows = pd.DataFrame({"user_id": "u", "intent": ["refund", "login"] * 30, "timestamp": times})
    rows[last] = rows.pop(last)
    whole = rows.to_csv(index=False).rstrip()
    assert len(read(save(whole))["intent"]) == 60
    for kept in range(whole.rindex(",") + 2, len(whole)):
        with pytest.raises(Refusal, match=r"requests\.csv looks half written"):
            read(save(whole[:kept]))


@pytest.mark.parametrize("digits", ["9007199254740993", "18446744073709551615", "1234567890" * 3])
def test_long_ids_keep_every_digit(save, digits):
    save(f"user_id,timestamp,intent\n{digits},2026-03-04,a\n", "logs/a.csv")
    logs = save(
        f'{{"user_id": {digits}, "timestamp": "2026-03-05", "intent": "a"}}', "logs/b.jsonl"
    )
    assert read(logs.parent)["user_id"] == [digits] * 2


@pytest.mark.parametrize(
    "time", ["2026-03-04 09:30:00,250", "04.03.2026 09:30:00,25", "1772616600,25"]
)
def test_a_second_may_have_a_decimal_comma(save, time):
    table = read(save(with_times(f'"{time}"', "14.03.2026")))
    assert table["timestamp"][0] == "2026-03-04 09:30:00.250000+00:00"


@pytest.mark.parametrize(("date", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
@pytest.mark.parametrize("spelt", [lambda t: t.isoformat(), lambda t: int(t.timestamp())])
def test_a_day_is_as_long_as_its_time_zone_makes_it(save, date, hours, spelt):
    times = pd.date_range(pd.Timestamp(date) - pd.Timedelta("1D"), periods=72, freq="h", tz="CET")
    path = save("user_id,timestamp,intent\n" + "".join(f"u,{spelt(t)},a\n" for t in times))
    days = snapshot_of(path, (date := dt.date.fromisoformat(date)), timezone="Europe/Berlin")["day"]
    assert ((days == date).sum(), len(days)) == (hours, 24 + hours)


@pytest.mark.parametrize("by", [["plan"], ["dt", "intent", "plan"], ["year", "loaded", "user_id"]])
def test_hive_partitions_give_their_columns_back_but_add_no_date(save, tmp_path, by):
    rows = pd.read_csv(save(CLEAN), dtype=str, keep_default_na=False).replace("", None)
    delivery = {"dt": "20260304", "year": 2026, "loaded": "2026-03-15"}
    rows = rows.assign(**{name: delivery[name] for name in by if name in delivery})
    rows.to_parquet(logs := tmp_path / "env=prod" / "logs", partition_cols=by)
    assert read(logs) == EXPECTED


def test_equal_rows_in_two_partitions_are_two_rows(bucket):
    for plan in ("a%2Fb", "größer"):
        content = "user_id,timestamp,intent\nu,2026-03-04,a\n,,\n"
        boto3.client("s3").put_object(Bucket=bucket, Key=f"env=x/plan={plan}/0.csv", Body=content)
    table = read(f"s3://{bucket}/env=x")
    assert sorted(table["feature:plan"]) == ["a/b", "größer"]


@pytest.mark.parametrize(
    ("folders", "columns"),
    [
        ("yyyy=2026/mm=03/dd=04/eventHour=9/loadTs=1772616600/week_num=3/export=a", {}),
        (
            "env=prod/logs/delivery_time=express/store=55",
            {"delivery_time": "express", "store": "55"},
        ),
        ("category=shoes/query=q1/Label=x", {}),
    ],
)
def test_which_folders_give_a_column(folders, columns):
    task = task_from({"name": "x", "task": "interpret", "data": {"turns": "t"}})
    schema = task.examples.schema
    assert partition_columns(f"/{folders}/a.csv", ["utterance", "label"], schema) == columns


def test_one_columns_decimal_commas_settle_anothers_points(save):
    path = save("user_id;timestamp;intent;spend;visits\nu;2026-03-04;a;1,5;1.200\n")
    assert read(path)["feature:visits"] == ["1200"]


@pytest.mark.slow
def test_a_prefix_with_more_objects_than_a_listing_or_open_files_hold(bucket):
    s3 = boto3.client("s3")
    for n in range(1_050):
        content = f"user_id,timestamp,intent,plan\n{n},2026-03-04,a,p{n}\n"
        s3.put_object(Bucket=bucket, Key=f"logs/{n}.csv", Body=content)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = psutil.Process().num_fds() + 250  # as on macOS, plus what earlier tests left open
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, limits[1]))
    try:
        table = read(f"s3://{bucket}/logs")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    pairs = zip(table["user_id"], table["feature:plan"], strict=True)
    assert dict(pairs) == {str(n): f"p{n}" for n in range(1_050)}
