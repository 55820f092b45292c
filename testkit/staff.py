"""Files as a shop's staff make them, and the routes and page through which they keep them."""

import io

import openpyxl

from askahead.database.shop_table import Columns
from askahead.serving.staff.sheets import Upload, read_sheet


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def rows_in(content, file_format="csv", **options):
    """The rows of a file that is the first of a shop's products."""
    upload = Upload(as_bytes(content), file_format, **options)
    return read_sheet(upload, "product", Columns("product_id")).rows


def cells_of(content):
    return [*openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()]


def catalogue(count, price=0):
    """A CSV file of products, of about 90 bytes each."""
    rows = (
        f"{n:06},Lamp {n},{price + n % 90}.50,{n % 7},{4006381000000 + n},"
        f"A {('red', 'grün', 'blue')[n % 3]} lamp for the desk or for the shelf at home\n"
        for n in range(count)
    )
    return "SKU,Name,Price (EUR),Stock,EAN,Description\n" + "".join(rows)


class Staff:
    """One shop's routes."""

    def __init__(self, client, shop="a", headers=None):
        self.client, self._root, self._headers = client, f"/v1/shops/{shop}/", headers or {}

    def request(self, method, path, headers=None, **options):
        headers = self._headers | (headers or {})
        return self.client.request(method, self._root + path, headers=headers, **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params).raise_for_status().json()

    def put(self, path, headers=None, **body):
        return self.request("PUT", path, headers, json=body)

    def export(self, name):
        return self.request("GET", name).raise_for_status().content

    def send(self, name, content, **params):
        return self.request("POST", name, content=as_bytes(content), params=params)

    def load(self, name, content, **params):
        response = self.send(name, content, **params)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, name, content, **params):
        response = self.send(name, content, **params)
        assert response.status_code == 422, response.text
        return response.json()["error"]
