"""Files as a shop's staff make them, and what they do on their page."""

from askahead.database.shop_table import Columns
from askahead.serving.staff.sheets import Upload, read_sheet


def rows_in(content, file_format="csv", **options):
    """The rows of a file that is the first of a shop's products."""
    content = content.encode() if isinstance(content, str) else content
    upload = Upload(content, file_format, **options)
    return read_sheet(upload, "product", Columns("product_id")).rows
