"""Importing and exporting a shop's tables, over HTTP."""

from types import SimpleNamespace

import pytest

from askahead.database.shop_table import ShopTable
from askahead.database.trouble import DatabaseTrouble
from askahead.serving.staff import apart, transfers
from testkit.request_files import workbook
from testkit.staff import Staff, catalogue, cells_of

PRODUCTS = "product_id,Name,Price (EUR),Stock\n007,Red lamp,29.50,12\nmug,Mug,5,3\n"
LAMP = {"Name": "Red lamp", "Price (EUR)": "29.50", "Stock": "12"}


def test_an_import_merges_and_erases_only_when_told_to(staff):
    staff.load("products.csv", PRODUCTS)
    prices = "SKU;price_(eur);Stock;Tél. SAV\n007;31.00;;01 23\nrug;80;;\n"
    done = staff.load("products.csv", prices)
    assert [done[key] for key in ("rows", "added", "changed", "kept")] == [2, 1, 1, 1]
    assert staff.get("products") == {
        "007": LAMP | {"Price (EUR)": "31.00", "Tél. SAV": "01 23"},
        "mug": {"Name": "Mug", "Price (EUR)": "5", "Stock": "3"},
        "rug": {"Price (EUR)": "80"},
    }
    assert staff.load("products.csv", prices, erase_empty=True)["erased"] == 1
    assert [*staff.get("products")["007"]] == ["Name", "Price (EUR)", "Tél. SAV"]


def test_a_preview_changes_nothing_and_any_server_confirms_exactly_it(staff, bot, serve):
    staff.load("products.csv", PRODUCTS)
    prices, elsewhere = "product_id,Price (EUR)\n007,31.00\nmug,5\n", Staff(serve(bot))
    shown = staff.load("products.csv", prices, preview=True)
    cell = {"heading": "Price (EUR)", "before": "29.50", "after": "31.00"}
    assert shown["examples"] == [{"id": "007", "is_new": False, "cells": [cell]}]
    assert (shown["unchanged"], staff.get("products")["007"]) == (1, LAMP)

    staff.put("products/007", facts=LAMP | {"Price (EUR)": "40"})
    assert elsewhere.send("products.csv", prices, confirm=shown["digest"]).status_code == 409
    digest = staff.load("products.csv", prices, preview=True)["digest"]
    other_shop = Staff(staff.client, "b")
    assert other_shop.send("products.csv", prices, confirm=digest).status_code == 409
    staff.put("products/007", facts=LAMP | {"Price (EUR)": "40", "Stock": "1"})  # no clash
    elsewhere.load("products.csv", prices, confirm=digest)
    assert staff.get("products")["007"] == LAMP | {"Price (EUR)": "31.00", "Stock": "1"}


def test_edits_made_during_an_import_are_kept(staff, monkeypatch):
    staff.load("products.csv", PRODUCTS + "rug,Rug,80,1\n")
    report = transfers.report

    def edit_and_report(*arguments):
        staff.put("products/007", facts=LAMP | {"Stock": "0", "Colour": "red"})
        staff.put("products/mug", facts={"Price (EUR)": "7"})
        staff.request("DELETE", "products/rug")
        return report(*arguments)

    monkeypatch.setattr(transfers, "report", edit_and_report)
    done = staff.load("products.csv", "id,Price (EUR),VAT\n007,31,\nmug,6,20%\nrug,90,\nnew,1,\n")
    assert done["warnings"] == ["Edits made during the import were kept in: mug, rug."]
    assert staff.get("products") == {
        "007": LAMP | {"Price (EUR)": "31", "Stock": "0", "Colour": "red"},
        "mug": {"Price (EUR)": "7", "VAT": "20%"},
        "new": {"Price (EUR)": "1"},
    }


def test_on_sqlite_others_write_between_portions_and_a_second_try_does_the_rest(
    bot, serve, monkeypatch
):
    staff, content, put = Staff(serve(bot)), catalogue(5), ShopTable.put

    def put_until_full(table, changes, columns):
        if "000003" in changes:
            raise DatabaseTrouble("The disk is full.")
        put(table, changes, columns)

    def another_writes(seconds):
        staff.put(f"orders/{seconds > 0}", facts={}).raise_for_status()

    monkeypatch.setattr(transfers, "_CHARACTERS_AT_ONCE", 1)
    monkeypatch.setattr(transfers, "time", SimpleNamespace(sleep=another_writes))
    with monkeypatch.context() as patched:
        patched.setattr(ShopTable, "put", put_until_full)
        stopped = staff.send("products.csv", content)
    assert (stopped.status_code, "made in part" in stopped.text) == (503, True)
    assert "True" in staff.get("orders")
    assert staff.load("products.csv", content)["added"] == 2
    assert staff.export("products.csv").decode("utf-8-sig") == content.replace("\n", "\r\n")


def test_a_wrong_or_spoilt_file_is_refused_and_changes_nothing(staff):
    staff.load("products.csv", "product_id,SKU,EAN\n007,L-1,4006381333931\n")
    staff.load("answers.csv", "intent,answer\nprice,Cheap.\n")
    before = [staff.export(f"{name}.csv") for name in ("products", "orders", "answers")]
    for name, content, message in [
        ("products", "Order ID,status,product_id\no1,late,007\n", "a file of orders"),
        ("products", "id,Order number,status\n007,o1,late\n", "a file of orders"),
        ("orders", "sku,name\n007,lamp\n", "no column 'order_id'"),
        ("products", "SKU,price\nL-1,5\n", "known by their 'product_id'"),
        ("products", "id,name\nok,Mug\n4.00638E+12,Lamp\n", "4.00638E+12 is a long number"),
        ("products", "id,EAN\n007,4.00638E+12\n", "'EAN' was rounded"),
        ("products", "id,price\n007,#N/A\n", "the error #N/A"),
        ("products", "id,price\n", "no rows"),
        ("answers", "intent,reply\nprice,Dear.\n", "no column 'answer'"),
        ("answers", "intent,answer\nstock,  \n", "No row has anything"),
        ("answers", f"intent,answer\nprice,new\nstock,{'x' * 20_001}", "row for stock"),
    ]:
        assert message in staff.refusal(f"{name}.csv", content)
    assert "cannot be read as a workbook" in staff.refusal("products.xlsx", PRODUCTS)
    assert staff.send("products.xlsx", bytes(50_000_001)).status_code == 413
    assert [staff.export(f"{name}.csv") for name in ("products", "orders", "answers")] == before


def test_likely_mistakes_are_pointed_out(staff):
    staff.load("products.csv", "id,zip,empty\n007,01234,\n")
    for name, content, warning in [
        ("products", "id,zip\n7,01234\n", "007 is now 7"),
        ("products", "id,zip\n007,1234\n", "01234 is now 1234"),
        ("products", "id,EAN\n007,4.00638E+12\n", "4.00638E+12 under 'EAN'"),
        ("products", "id,zip\n007,01234\nTotal,1234\n", "a row of totals and left out"),
        ("products", "id,zip\nlamps,\nmug,5\n", "notes or subheadings: lamps"),
        ("products", "id,zip\n1,2\n\nid,zip,x\n007,01234,y\n", "If line 1 starts a table too"),
        ("products", "id,status\no1,late\n", "no id and no column"),
        (
            "answers",
            "intent,answer\nprice,{zip} {product.empty}\n",
            "fills {product.empty} in price",
        ),
    ]:
        [given] = staff.load(f"{name}.csv", content, preview=True)["warnings"]
        assert warning in given
    staff.load("products.csv", "id,zip\ncafé,1\nTOTAL:,1\n")
    staff.load("products.csv", "id,zip\ncafe\u0301,2\n")
    assert staff.get("products") == {"007": {"zip": "01234"}, "café": {"zip": "2"}}


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_a_note_or_a_subheading_makes_no_product(bot, serve, file_format):
    staff, notes = Staff(serve(bot)), ["Lamps", "Prices as of 4 March", "---"]
    rows = [["id", "price"], notes[:1], ["007", "5"], ["bare"], ["Total", "5"]]
    rows += [[note] for note in notes[1:]]
    content = workbook(a=rows) if file_format == "xlsx" else "\n".join(map(",".join, rows))
    done = staff.load(f"products.{file_format}", content)
    assert staff.get("products") == {"007": {"price": "5"}, "bare": {}}
    assert (done["rows"], done["skipped"]) == (2, 4)
    assert all(note in done["warnings"][1] for note in notes)
    staff.load("products.csv", "id,price\nRed lamp,5\nBlue lamp,\n")  # here ids are words
    assert "Blue lamp" in staff.get("products")


@pytest.mark.parametrize("id_column", ["id", "Bestellnummer"])
def test_a_file_with_the_shops_own_columns_for_orders_is_no_file_of_products(bot, serve, id_column):
    staff, orders = Staff(serve(bot)), f"{id_column},product_id,Price (EUR)\no1,007,59\n"
    staff.load("orders.csv", orders, id_column=id_column)
    staff.load("products.csv", PRODUCTS)
    assert "a file of orders" in staff.refusal("products.csv", orders)
    staff.load("products.csv", "id,Price (EUR)\nmug,6\n")
    assert staff.get("products")["007"] == LAMP


def test_the_sender_chooses_the_encoding_and_the_column_of_ids(staff):
    answers = "intent;answer\nprice;Es kostet 5 €.\n".encode("cp1252")
    assert staff.send("answers.csv", answers).json()["choose"] == "encoding"
    staff.load("answers.csv", answers, encoding="cp1252")
    assert staff.get("answers") == {"price": "Es kostet 5 €."}

    french = workbook(Feuille=[["Nom", "Référence"], ["Lampe", "007"]])
    assert staff.send("products.xlsx", french).json()["choices"] == ["Nom", "Référence"]
    staff.load("products.xlsx", french, id_column="Référence")
    staff.load("products.csv", "RÉFÉRENCE,Prix\n007,5\n")  # it is remembered
    assert (
        staff.export("products.csv").decode("utf-8-sig") == "Référence,Nom,Prix\r\n007,Lampe,5\r\n"
    )


def test_a_workbook_comes_back_with_its_headings_its_columns_and_its_text(staff):
    header = ["SKU", "Price (EUR)", "Tél. SAV", "Unused", "=Note"]
    rows = [["007", "29.50", "+33 1 23", None, "=1+1"], ["9" * 20, "5", None, None, "#1"]]
    answers = [["Intent", "Owner", "Answer"], ["price", "Ana", "- It is {Price (EUR)}."]]
    for name, table in (("products", [header, *rows]), ("answers", answers)):
        staff.load(f"{name}.xlsx", workbook(a=[["Our list, by SKU"], *table]))
        exported = cells_of(staff.export(f"{name}.xlsx"))
        assert [[cell.value for cell in row] for row in exported] == table
        formats = {(c.data_type, c.number_format) for row in exported for c in row if c.value}
        assert formats == {("s", "@")}
    staff.put("answers/price", answer="New.")
    assert staff.get("tables/answers")["rows"][0]["facts"] == {"Answer": "New.", "Owner": "Ana"}


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_any_export_imports_again_and_changes_nothing(staff, file_format):
    def round_trip(name):
        before, file = staff.get(name), staff.export(f"{name}.{file_format}")
        done = staff.load(f"{name}.{file_format}", file, erase_empty=True)
        assert (done["unchanged"], done["rows"], done["new_columns"]) == (
            *[len(before)] * 2,
            [],
        )
        assert (staff.get(name), done["warnings"]) == (before, [])

    for name in ("answers", "products", "orders"):
        round_trip(name)
    while_empty = staff.export(f"products.{file_format}")
    odd = {"id": "sku", "order_id": " a\r\nb ", "SKU": "'=x", "e": "", "s": " ", "n": "#N/A"}
    for row_id, facts in [("id", odd), ("4.00638E%2B12", {"t": "\t=1"}), ("=A1", {}), ("-", odd)]:
        staff.put(f"products/{row_id}", facts=facts).raise_for_status()
    for half in ("a", "b"):  # together they have more columns than one row may have facts
        facts = {f"{half}{number}": "1" for number in range(150)}
        staff.put(f"orders/{half}", facts=facts | {"product_id": "id"}).raise_for_status()
    assert staff.load(f"products.{file_format}", while_empty)["rows"] == 0
    staff.put("answers/intent", answer=" answer\r\n'x' ")
    staff.put("answers/(handover)", answer="@staff, help")
    for name in ("answers", "products", "orders"):
        round_trip(name)


@pytest.mark.slow
def test_large_files_leave_the_servers_process_free(staff, monkeypatch):
    """The server runs in this process, where reading or writing a file would now fail."""
    for name in ("read_sheet", "write_sheet"):
        monkeypatch.setattr(transfers, name, None)
    content = catalogue(6_000)
    assert staff.load("products.csv", content)["added"] == 6_000
    assert staff.export("products.csv").decode("utf-8-sig") == content.replace("\n", "\r\n")


def test_a_large_files_refusal_or_the_death_of_its_process_is_told(bot, serve, monkeypatch):
    staff, content = Staff(serve(bot)), catalogue(1_000)
    assert staff.send("products.csv", content.encode("cp1252")).json()["choose"] == "encoding"
    monkeypatch.setattr(apart.sys, "executable", "false")
    for preview, told in [(False, "made in part"), (True, "Nothing was changed")]:
        died = staff.send("products.csv", content, preview=preview)
        assert (died.status_code, told in died.text) == (503, True)
