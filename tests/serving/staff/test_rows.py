"""Listing, saving and deleting a shop's rows, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from testkit.staff import Staff, catalogue


def test_nothing_is_overwritten_that_the_sender_has_not_seen(staff):
    for table, key, first, second in [
        ("products", "facts", {"price": "1"}, {"price": "2"}),
        ("answers", "answer", "One.", "Two."),
    ]:
        path, as_new = f"{table}/a%2Fb", {"If-None-Match": "*"}
        assert staff.put(path, as_new, **{key: first}).status_code == 204
        assert staff.put(path, as_new, **{key: second}).status_code == 412
        [row] = staff.get(f"tables/{table}", id="a/b")["rows"]
        as_seen = {"If-Match": f'"{row["version"]}"'}
        assert staff.put(path, as_seen, **{key: second}).status_code == 204
        assert staff.put(path, as_seen, **{key: first}).status_code == 412
        assert staff.request("DELETE", path, as_seen).status_code == 412
        assert staff.get(table) == {"a/b": second}
        assert staff.request("DELETE", path).status_code == 204
        assert "deleted" in staff.put(path, as_seen, **{key: first}).json()["error"]


def test_of_those_who_save_at_once_one_wins(staff):
    def save(number):
        return staff.put("orders/o1", {"If-None-Match": "*"}, facts={f"by {number}": "x"})

    with ThreadPoolExecutor(6) as pool:
        statuses = [response.status_code for response in pool.map(save, range(6))]
    assert sorted(statuses) == [204, *[412] * 5]
    assert staff.get("tables/orders")["headings"] == [f"by {statuses.index(204)}"]


def test_saving_warns_of_a_blank_that_no_fact_fills_and_refuses_only_spaces(staff):
    def unknown():
        answer = "{product.Price (EUR)} {tél. sav} {product.Größe} {order.status}"
        warned = staff.put("answers/price", answer=answer).raise_for_status().headers
        [row] = staff.get("tables/answers")["rows"]
        assert unquote(warned.get("Unknown-Blanks", "")) == ", ".join(row["unknown_blanks"])
        return row["unknown_blanks"]

    staff.load("products.csv", "id,Price (EUR),Tél. SAV,Größe\n007,29,01 23,\n")
    assert unknown() == ["product.Größe", "order.status"]
    staff.put("products/mug", facts={"GRÖSSE": "L"})
    staff.put("orders/o1", facts={"Status": "late"})
    assert unknown() == []
    staff.request("DELETE", "orders/o1")
    assert unknown() == ["order.status"]
    for spaces in ("", " \n\t", "\u00a0\u3000"):
        assert staff.put("answers/price", answer=spaces).status_code == 422
    assert staff.put("products/x", facts={"Price": "1", "price": "2"}).status_code == 422
    assert staff.put("products/x", facts={"ID": "1"}).status_code == 422
    assert staff.put("products/x", facts={"ID": "x"}).status_code == 204


def test_rows_come_in_pages_and_are_found_by_any_fact(staff):
    def found(search, table="products", **options):
        page = staff.get(f"tables/{table}", search=search, **options)
        return page["total"], [row["id"] for row in page["rows"]]

    staff.load("products.csv", catalogue(45))
    staff.put("products/z", facts={"Name": "100% lamp_z", "See": "000003"})
    staff.put("products/lamp", facts={})
    Staff(staff.client, "b").load("products.csv", "id,colour\nx,grün\n")
    assert found("", offset=43, limit=3) == (47, ["000043", "000044", "lamp"])
    assert found("4006381000044") == (1, ["000044"])
    assert found("GRUN", limit=2) == found("Grün  desk", limit=2) == (15, ["000001", "000004"])
    assert found("%") == found("p_") == (1, ["z"])
    assert found("lamp", limit=1) == (47, ["lamp"])
    assert found("Description") == (0, [])
    assert [*staff.get("products", containing="000003")] == ["000003"]
    staff.put("answers/hours", answer="Wir ÖFFNEN um neun.")
    assert found("öffnen", "answers") == found("hour", "answers") == (1, ["hours"])
