"""Files as people save them give the same snapshot as a clean one, or a message."""

import datetime as dt
import gzip
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from askahead.errors import Refusal
from testkit.request_files import CLEAN, EXPECTED, HEADER, read, snapshot_of, with_times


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


def test_a_numeric_label_is_the_same_with_and_without_a_point(save):
    path = save("user_id,timestamp,intent\nu,2026-03-04,3\nu,2026-03-05,3.0\n")
    assert read(path)["intent"] == ["3", "3"]


def test_an_id_column_that_the_spec_names_must_exist(save):
    with pytest.raises(Refusal, match="no column 'tikcet'"):
        read(save(CLEAN), columns={"request_id": "tikcet"})
