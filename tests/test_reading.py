"""Files as people save them give the same snapshot as a clean one, or a message."""

import datetime as dt
import gzip
import io
import tempfile
from pathlib import Path
from unittest.mock import patch

import boto3
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from askahead.errors import Refusal
from askahead.files import features
from askahead.files import table as reading
from askahead.files.sources import covers
from askahead.ingest.file_index import FileIndex
from askahead.ingest.ingest import ingest
from askahead.storage.folder import Folder
from askahead.tasks.lookup import task_from
from tests.shop import frame_of

HEADER = "user_id,timestamp,intent,plan,spend"
CLEAN = f"{HEADER}\n007,2026-03-04 09:30:00,NA,gold,1.5\n8,2026-03-14 21:05:00,refund,,1200\n"
EXPECTED = {
    "user_id": ["007", "8"],
    "timestamp": ["2026-03-04 09:30:00+00:00", "2026-03-14 21:05:00+00:00"],
    "intent": ["NA", "refund"],
    "feature:plan": ["gold", None],
    "feature:spend": ["1.5", "1200"],
}


def snapshot_of(location, date=None, **keys):
    task = task_from({"name": "x", "task": "suggest", "data": {"requests": str(location)}, **keys})
    with tempfile.TemporaryDirectory() as folder:
        snapshot = ingest(task, date, Path(folder))
        frame = frame_of(snapshot.examples)
    frame["timestamp"] = frame["timestamp"].dt.tz_convert("UTC").astype(str)
    return frame.astype(object).where(frame.notna(), None)


def read(location, date=dt.date(2026, 6, 1), **keys):
    return (
        snapshot_of(location, date, **keys)
        .drop(columns=["request_id", "label_source", "day", "row_order", "known_at"])
        .to_dict("list")
    )


def with_times(first, second):
    return CLEAN.replace("2026-03-04 09:30:00", first).replace("2026-03-14 21:05:00", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace(",", ", "),
        "Requests of March\n\n" + CLEAN,
        "Requests of March,,,,\n,,,,\n" + CLEAN,
        CLEAN.replace("\n8", "\n\n,,,,\n8") + "\n\n",
        CLEAN.replace(HEADER, " User ID ,TIMESTAMP,Intent,Plan ,SPEND"),
        "," + CLEAN.replace("\n007", "\n0,007").replace("\n8", "\n1,8"),
        CLEAN.replace("\n8", "\n8.0"),
        with_times("2026-03-04T10:30:00+01:00", "2026-03-14T21:05:00Z"),
        with_times("04/03/2026 09:30", "14/03/2026 21:05"),
        with_times("04.03.26 09:30:00", "14.03.26 21:05:00"),
        with_times("3/4/2026 9:30 AM", "3/14/2026 9:05 PM"),
        with_times("4 Mar 2026 09:30", '"March 14, 2026 9:05 PM"'),
        with_times("2026/03/04 09:30:00", '"Sat, 14 Mar 2026 22:05:00 +0100"'),
        CLEAN.replace("\n", "\r\n", 1).replace("\n8", "\n   \n8"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1\u00a0200"),
        '"Requests\nof March",,\n' + CLEAN,
        '"Big" sale\n"Report";"March"\n5" wide\n' + CLEAN,
        CLEAN.replace("user_id", '"User\nID"').replace("spend", '"spend\n"'),
        CLEAN.replace("\n8", f"\n,,\n\ufeff{HEADER}\n8"),
        with_times("20260304093000", "202603142105"),
        with_times("1772616600", "1773522300000"),
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(save, content):
    assert read(save(content)) == EXPECTED


@pytest.mark.parametrize("name", ["r.parquet", "r.jsonl", "r.tsv", "r.parquet.gz", "r.jsonl.gz"])
def test_every_format_reads_the_same(save, name):
    frame = pd.read_csv(save(CLEAN), dtype={"user_id": str}, keep_default_na=False)
    frame["timestamp"] = pd.to_datetime(frame["timestamp"])
    content = {
        "parquet": frame.to_parquet(),
        "jsonl": frame.to_json(orient="records", lines=True, date_format="iso").encode(),
        "tsv": frame.to_csv(sep="\t", index=False).encode(),
    }[name.split(".")[1]]
    table = read(save(gzip.compress(content) if name.endswith(".gz") else content, name))
    table["feature:spend"] = [text.removesuffix(".0") for text in table["feature:spend"]]
    assert table == EXPECTED


@given(st.lists(st.text("ab ,;\"'\n\t|é问", min_size=1).map("<{}>".format), min_size=1, max_size=5))
@example(["<\n \n>"])
def test_any_text_survives_a_csv_file(texts):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "r.csv")
        rows = {"user_id": "u", "timestamp": "2026-03-04", "intent": texts}
        pd.DataFrame(rows).to_csv(path, index=False)
        assert sorted(read(path)["intent"]) == sorted(texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_times("04/03/2026", "05/03/2026"), "'04/03/2026' in .*requests.csv is ambiguous"),
        (with_times("13/03/2026", "03/14/2026"), "day first, but .* month first"),
        (with_times("2026-03-04", "soon"), "Row 2 of .*requests.csv has the timestamp 'soon'"),
        (with_times("", "2026-03-04"), "Row 1 of .*requests.csv has no timestamp"),
        (CLEAN.replace("1.5", '"1,500"'), "'1,500' in column 'spend' is ambiguous"),
        (CLEAN.replace(",", ";").replace("1.5", "1.500"), "'1.500' in column 'spend' is ambig"),
        (CLEAN.rstrip() + "\0" * 9, "looks half written"),
        (CLEAN.replace("intent", "label"), "requests.csv has no column 'intent'.*columns:"),
        (CLEAN.replace("spend", "Plan"), "2 columns named 'plan'"),
        (CLEAN[:-12], "requests.csv cannot be read.*still being written"),
        (CLEAN.replace("gold", "göld").encode("latin-1"), "not UTF-8"),
        (HEADER, "a header but no rows"),
        ("", "is empty"),
        (HEADER + "".join(f",c{n}" for n in range(5000)), "limit is 5,000"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_refused_with_its_cause(save, content, message):
    with pytest.raises(Refusal, match=message):
        read(save(content))


def test_a_truncated_parquet_file_is_refused(save):
    whole = pd.read_csv(save(CLEAN)).to_parquet()
    with pytest.raises(Refusal, match=r"r\.parquet cannot be read"):
        read(save(whole[:-20], "r.parquet"))


def test_the_spec_settles_an_ambiguous_date(save):
    path = save(with_times("04/03/2026", "05/03/2026"))
    assert read(path, date_order="month_first")["timestamp"][0].startswith("2026-04-03")


def test_other_files_settle_an_ambiguous_date(save):
    save(f"{HEADER}\n1,04/03/2026,a,,\n", "logs/a.csv")
    folder = save(f"{HEADER}\n1,13/03/2026,a,,\n", "logs/b.csv").parent
    assert read(folder)["timestamp"][0].startswith("2026-03-04")


def test_days_and_bare_times_follow_the_time_zone(save):
    times = ["2026-10-25 00:10", "2026-10-25T22:59:00Z", "2026-10-25T23:00:00Z"]  # a 25-hour day
    path = save("user_id,timestamp,intent\n" + "".join(f"u,{time},a\n" for time in times))
    rows = snapshot_of(path, dt.date(2026, 10, 25), timezone="Europe/Berlin")
    assert rows["timestamp"].tolist() == ["2026-10-24 22:10:00+00:00", "2026-10-25 22:59:00+00:00"]
    assert set(rows["day"]) == {dt.date(2026, 10, 25)}


def test_columns_can_be_renamed_and_ignored(save):
    path = save(CLEAN.replace("intent", "Category").replace("user_id", "Customer"))
    keys = {"columns": {"intent": "category", "user_id": "Customer"}}
    table = read(path, **keys, features={"ignore": ["Spend"]})
    assert table == {name: cells for name, cells in EXPECTED.items() if name != "feature:spend"}


def test_daily_files_may_differ_in_their_columns(save):
    save("user_id,timestamp,intent,plan\n1,2026-03-04,a,gold\n", "my [logs]/day=4/part.csv")
    save(
        '{"intent":"b","timestamp":"2026-03-05","user_id":2,"new":true}', "my [logs]/day=5/p.jsonl"
    )
    for hidden in ("_temporary/part.csv", "._day=4.csv", ".day=4/part.csv", "_day=4.csv"):
        save("half written", f"my [logs]/{hidden}")
    table = read(save("", "my [logs]/_SUCCESS").parent)
    assert table["user_id"] == ["1", "2"]
    assert {name: cells for name, cells in table.items() if ":" in name} == {
        "feature:new": [None, "true"],
        "feature:plan": ["gold", None],
    }


def test_a_file_delivered_twice_counts_once_but_a_double_click_twice(save):
    double_click = "user_id,timestamp,intent\n" + "u,2026-03-04 10:00,a\n" * 2
    save(double_click, "logs/a.csv")
    assert len(snapshot_of(save(double_click, "logs/a copy.csv").parent)) == 2


def test_equal_rows_under_one_id_count_once(save):
    assert (
        len(snapshot_of(save("request_id,user_id,timestamp,intent\n" + "1,u,20260304,a\n" * 2)))
        == 1
    )


def test_a_numeric_label_is_the_same_with_and_without_a_point(save):
    path = save("user_id,timestamp,intent\nu,2026-03-04,3\nu,2026-03-05,3.0\n")
    assert read(path)["intent"] == ["3", "3"]


def test_the_latest_day_is_not_a_mistyped_year(save):
    path = save(CLEAN + "8,2026-03-15,a,,\n9,2062-03-15,a,,\n")
    assert read(path, date=None)["user_id"] == ["007", "8", "8"]


def test_an_id_column_that_the_spec_names_must_exist(save):
    with pytest.raises(Refusal, match="no column 'tikcet'"):
        read(save(CLEAN), columns={"request_id": "tikcet"})


def test_a_sorted_export_with_bare_dates_does_not_end_in_one_intent(save):
    path = save("user_id,timestamp,intent\n" + "u,2026-03-04,a\n" * 50 + "u,2026-03-04,b\n" * 50)
    assert set(read(path)["intent"][-20:]) == {"a", "b"}


@pytest.mark.parametrize(
    ("location", "file", "covered"),
    [
        ("logs", "logs/new/out.csv", True),
        ("logs/*.csv", "logs/out.csv", True),
        ("a [b]/**/*.csv", "a [b]/out.csv", True),
        ("logs/*.csv", "logs/out.parquet", False),
        ("logs", "logs.csv", False),
    ],
)
def test_which_files_a_location_covers(tmp_path, location, file, covered):
    assert covers(str(tmp_path / location), tmp_path / file) == covered


def test_a_pattern_picks_its_files(save, tmp_path):
    save(CLEAN, "requests-1.csv")
    save("user_id,timestamp,event\n", "events-1.csv")
    assert read(tmp_path / "requests-*.csv") == EXPECTED


@pytest.mark.parametrize("location", ["logs", "logs/", "logs/*.csv", "logs/r.csv"])
def test_s3_locations(bucket, location):
    s3 = boto3.client("s3")
    s3.put_object(Bucket=bucket, Key="logs/r.csv", Body=CLEAN.encode())
    s3.put_object(Bucket=bucket, Key="logs/_SUCCESS", Body=b"")
    s3.put_object(Bucket=bucket, Key="logs-old/r.csv", Body=b"not ours")
    assert read(f"s3://{bucket}/{location}") == EXPECTED


def test_missing_data_is_refused(bucket, tmp_path):
    for location in (tmp_path / "nothing.csv", f"s3://{bucket}/nothing"):
        with pytest.raises(Refusal, match=r"Found no data at .*nothing"):
            read(location)
    with pytest.raises(Refusal, match=r"no-such-bucket.*bucket exists"):
        read("s3://no-such-bucket/logs")


def test_a_night_passes_over_old_files_unless_they_change(save, tmp_path, monkeypatch):
    opened, open_file = [], reading.open_file
    monkeypatch.setattr(
        reading, "open_file", lambda *a: opened.append(a[1].path.name) or open_file(*a)
    )
    save(CLEAN, "logs/new.csv")
    save(CLEAN.replace("2026", "2020"), "logs/old.csv")
    task = task_from({"name": "x", "task": "suggest", "data": {"requests": "logs"}}, tmp_path)

    def night(date=dt.date(2026, 3, 14)):
        opened.clear()
        file_index = FileIndex.kept_in(Folder(tmp_path / "store"), task.spec)
        rows = ingest(task, date, tmp_path / "snapshot", file_index).info.rows["requests"]
        file_index.keep(Folder(tmp_path / "store"))
        return rows, list(opened)

    assert [night(), night()] == [(2, ["new.csv", "old.csv"]), (2, ["new.csv"])]
    assert night(dt.date(2020, 3, 14)) == (2, ["new.csv", "old.csv"])
    save(CLEAN.replace("-03-", "-02-"), "logs/old.csv")
    assert night() == (4, ["new.csv", "old.csv"])


def test_a_file_that_changes_between_its_rows_and_its_features_is_refused(tmp_path, monkeypatch):
    rows, path = pd.read_csv(io.StringIO(CLEAN)), tmp_path / "log.parquet"
    rows.to_parquet(path)
    monkeypatch.setattr(FileIndex, "note", lambda *_: rows[::-1].to_parquet(path))
    with pytest.raises(Refusal, match="changed while it was read"):
        read(path)


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(1, 28), *[st.sampled_from([None, "x", "y"])] * 2),
        min_size=1,
        max_size=30,
    )
)
def test_every_row_keeps_its_own_features_across_files_and_blocks(rows):
    frame = pd.DataFrame(rows, columns=["file", "day", "a", "b"]).astype({"a": "str", "b": "str"})
    times = "2026-03-" + frame.pop("day").astype(str)
    frame = frame.assign(request_id=frame.index, user_id="u", intent="i", timestamp=times)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(features, "_CELLS_AT_ONCE", 8),
    ):
        for file, part in frame.groupby("file"):
            part.drop(columns="file").to_csv(f"{folder}/{file}.csv", index=False)
        found = snapshot_of(folder, dt.date(2026, 4, 1))
    kept = zip(found["request_id"].astype(int), found["feature:a"], found["feature:b"], strict=True)
    assert sorted(kept) == [(number, *row[2:]) for number, row in enumerate(rows)]
