"""The columns that a Hive-partitioned table keeps in its folders' names, as in `country=de/`."""

import re
from urllib.parse import unquote

from askahead.data.schema import TableSchema, column_key

_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNITS = "y|m|d|h|yr|hr|dt|ds|ts|ymd|date|time|year|quarter|month|week|day|hour|minute"
_OF_DELIVERY = re.compile(rf"(.*_)?({_UNITS})|(part|partition|batch|bucket|shard|run)(_id)?")
_DATE = re.compile(r"(19|20)\d\d([-_.]?[01]\d[-_.]?[0-3]\d|-[01]\d$)")


def partition_columns(
    folders: tuple[str, ...], header: list[str], schema: TableSchema
) -> dict[str, str | None]:
    """Those that the file lacks. A date or a batch is no feature: it would drift every night."""
    taken, columns = set(map(column_key, header)), {}
    for name, _, value in (folder.partition("=") for folder in folders if "=" in folder):
        name, value = unquote(name), unquote(value)
        of_delivery = _OF_DELIVERY.fullmatch(key := column_key(name)) or _DATE.match(value)
        is_ours = schema.required and schema.count_known([name])
        if key not in taken and (is_ours or not of_delivery):
            columns[name] = None if value == _NULL else value
    return columns
