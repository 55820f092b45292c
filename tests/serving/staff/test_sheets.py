"""Reading the files that staff bring, and writing those that they take."""

import datetime as dt
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askahead.common.csv_escaping import write_sheet
from askahead.errors import Refusal
from askahead.files.excel_text import write_workbook
from askahead.serving.staff import sheets
from testkit.request_files import workbook
from testkit.staff import rows_in

LAMP = {"007": {"unit_price": "1,5"}}
PRICES = [["SKU", "Unit price"], ["007", "1,5"]]


@pytest.mark.parametrize(
    "content",
    [
        'id,Unit price\n007,"1,5"\n',
        "\ufeffOur products\r\n\r\n ID ;unit-price;\r\n007; 1,5;\r\n;;\r\n",
        "id\nunit_price\tId\n1,5\t007\n1,5\t007",
        'SKU;"Unit\nprice"\n007;1,5',
        '"Unit\r\nprice";"Product\r\nID"\r\n1,5;007',
        "SKU;\nSKU;Unit price\n007;1,5",
        'Price list, SKU\nSKU,Unit price\n007,"1,5"',
        "Prices, SKU, March 2026\n\nUnit price;SKU\n1,5;007",
        "Sorted by;SKU\nUnit price;SKU\n1,5;007",
        "SKU;prices;spring\nUnit price;SKU\n1,5;007",
        pytest.param(f"SKU;Unit price{';' * 2_000}\n007;1,5{';' * 2_000}", id="empty columns"),
        "Filter:;SKU\n\nUnit price;SKU\n1,5;007",
        "SKU;sorted\nUnit price;SKU\n1,5;007",
        '"SKU", "Unit price"\n"007", "1,5"',
        'SKU;Unit price\n="007";1,5',
        "SKU;Unit price\n007;1,5\n\ufeffsku;unit price\n007;1,5",
        pytest.param("SKU\tUnit price\r\n007\t1,5".encode("utf-16"), id="Unicode text"),
        "sep=;\nSKU;Unit price\n007;1,5\nSKU;Unit price\n007;1,5",
    ],
)
def test_a_sheet_reads_alike_however_it_was_saved(content):
    assert rows_in(content) == LAMP


def test_a_heading_below_a_title_may_be_a_number():
    assert rows_in("SKU,Spring list\n\nSKU,2026\n1,2\n") == {"1": {"2026": "2"}}


def test_a_row_that_mentions_an_id_is_no_header():
    assert rows_in("sku,language\nlamp,id\n7,sku\n") == {
        "lamp": {"language": "id"},
        "7": {"language": "sku"},
    }
    assert rows_in("id;Made in\np1;Boise, ID\np2;Reno\n")["p1"] == {"made_in": "Boise, ID"}
    assert rows_in("sku,tags\np1,new|id|card\n") == {"p1": {"tags": "new|id|card"}}
    assert rows_in("Country,SKU\nID,p1\n") == {"p1": {"country": "ID"}}
    assert rows_in("ID\nID;Price, net\np1;1,5\n") == {"p1": {"price,_net": "1,5"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"name,price\na,1", "no column 'product_id'; it has name, price"),
        (b"id,price\na,1,5", "Row 2 has a cell under no heading"),
        (b"id,price\na,1\n,2", "Row 3 has no id"),
        (b"id,price\na,1\na,2", "Row 3 differs"),
        (b"id,price,Price\na,1,2", "two columns named 'price'"),
        (b'id,price\na,"1', "cannot be read as CSV at line 2"),
        (b"id,name\na,\xe9", "not UTF-8"),
        (b"id,name\na,b\0", "is not text"),
        pytest.param(b"id,name\na," + b"x" * 20_001, "row for a", id="long"),
        pytest.param(b"id" + b",x" * 1_000, "over 1,000 columns", id="wide"),
        pytest.param(workbook(a=PRICES), "not CSV", id="workbook"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(content, message):
    with pytest.raises(Refusal, match=message):
        rows_in(content)


def test_the_sheet_that_is_meant_is_read_and_a_doubt_is_put_to_the_sender():
    titled = [["SKU"], [], ["Sorted by", "SKU"], ["SKU", "Unit\nprice"], [], ["007", "1,5"]]
    assert rows_in(workbook(Notes=[["Read me"]], Spring=titled), "xlsx") == LAMP
    orders = [["order_id", "product_id"], ["o1", "007"]]
    assert rows_in(workbook(Orders=orders, Products=PRICES), "xlsx") == LAMP
    seasons = workbook(Spring=[["SKU"], ["1"]], Autumn=PRICES)
    with pytest.raises(sheets.Undecided) as raised:
        rows_in(seasons, "xlsx")
    assert (raised.value.choose, raised.value.choices) == ("sheet", ["Spring", "Autumn"])
    assert rows_in(seasons, "xlsx", sheet="Autumn") == LAMP


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (29.5, "0.00", "29.50"),
        (1234.565, '#,##0.00\\ "€"', "1234.57 €"),
        (-29, "[$£-809]#,##0.00;[Red]\\-[$£-809]#,##0.00", "-£29.00"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$5.00"),
        (0.2, "0%", "20%"),
        (0.1 + 0.2, "General", "0.3"),
        (0.00001, "General", "0.00001"),
        (7, "000", "007"),
        (4006381333931, "0.00E+00", "4006381333931"),
        (4006381333931234567, "General", "4.00638133393123E+18"),
        (dt.datetime(2026, 3, 4), "dd/mm/yyyy", "2026-03-04"),
        ("a_x000D_\nb", "@", "a\nb"),
    ],
)
def test_a_number_is_read_as_the_workbook_shows_it(value, number_format, shown):
    def format_it(book):
        book["a"]["B2"].number_format = number_format

    content = workbook(format_it, a=[["id", "fact"], ["x", value]])
    assert rows_in(content, "xlsx") == {"x": {"fact": shown}}


def test_files_past_a_limit_are_refused_before_they_are_read(monkeypatch):
    content = io.BytesIO(workbook(a=PRICES))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "not read")
        archive.getinfo("xl/worksheets/sheet2.xml").file_size = sheets.MAX_UNPACKED_BYTES
        archive.writestr("xl/media/padding", bytes(2_000_000))  # so it is not only packed too well
    with pytest.raises(Refusal, match="past the limit for a workbook: unpacked, 300 MB"):
        rows_in(content.getvalue(), "xlsx")
    with pytest.raises(Refusal, match="cannot be read as a workbook"):
        rows_in(workbook(a=PRICES)[:-100], "xlsx")
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    with pytest.raises(Refusal, match="over 2 rows"):
        rows_in("id\n1\n2\n3")


_PIECES = st.sampled_from([*"='+-@10a ,;\t\"\né<&\x01", "_x000D_", "_x0041_", "#N/A"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(_PIECES, max_size=6).map("".join).map(str.strip).filter(bool), unique=True)
)
def test_any_text_comes_back_from_either_kind_of_file(texts):
    rows, expected = [["id", "note"], *([t, t] for t in texts)], {t: {"note": t} for t in texts}
    assert rows_in(write_sheet(rows)) == expected
    assert rows_in(write_workbook("Products", rows), "xlsx") == expected
