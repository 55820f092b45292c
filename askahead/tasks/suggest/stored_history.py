"""Each user's last events and intents, as a memory stores them.

Each kind is one Parquet file, sorted by user and then by time. A user is a number, the start of
the digest by which the list of forgotten people would know them.
"""

import datetime as dt
import itertools
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from askahead.common.document import Document
from askahead.common.names import plain_id
from askahead.records.forgotten import NO_SHOP, Forgotten, id_digest
from askahead.records.memory import DaysSetAside
from askahead.records.traffic import User

Kind = Literal["events", "past_intents"]
KINDS: tuple[Kind, ...] = ("events", "past_intents")
INFO_FILE = "history.json"
KEY_DIGITS = 16


class Origin(IntEnum):
    """Where an item's name is from, which decides whether later feedback replaces it."""

    LOG = 0
    EXPORTED_CLICK = 1
    EXPORT = 2


class Item(NamedTuple):
    time: int
    name: str
    tag: int
    """The tag of its copy in the server's database, or 0 if the night found none."""
    origin: int


class HistoryInfo(Document):
    salt: str
    date: dt.date
    most: dict[Kind, int]
    """The number of items that a query gets."""
    days: int
    """The age beyond which no model reads an item."""
    read_log: bool
    """Whether the night was to read the server's database."""
    set_aside: DaysSetAside


def file_of(kind: Kind) -> str:
    return f"history-{kind}.parquet"


class StoredItems:
    """One kind of item of all users, as flat arrays of numbers."""

    def __init__(self, path: Path, salt: str) -> None:
        self._file, self._salt = pq.ParquetFile(path, read_dictionary=["shop", "name"]), salt
        users = self._numbers("user")
        starts = np.flatnonzero(np.diff(users, prepend=~users[:1]))
        self._users, self._starts = users[starts], np.append(starts, len(users))
        self._times, self._tags = self._numbers("time"), self._numbers("tag")
        self._origins, self._is_shared = self._numbers("origin"), self._numbers("is_shared")
        self.names, self._name_codes = self._coded("name")
        shops, self._shop_codes = self._coded("shop")
        self._shops = {shop: code for code, shop in enumerate(shops)}
        self._file.close()
        pa.default_memory_pool().release_unused()

    def of(self, user: User, *, for_operator: bool) -> tuple[list[Item], set[int]]:
        """The user's items that the caller may read, and the tags of those that it may not.

        This is the rule of `history.history_before`, which reads as an operator.
        """
        key = np.uint64(_key(id_digest(self._salt, "user", user.user_id)))
        at = self._users.searchsorted(key)
        if at == len(self._users) or self._users[at] != key:
            return [], set()
        # A user has few items, so lists are quicker than NumPy's calls.
        rows = slice(*self._starts[at : at + 2].tolist())
        columns = (self._times, self._name_codes, self._tags, self._origins, self._shop_codes)
        times, codes, tags, origins, shops = [column[rows].tolist() for column in columns]
        items = list(map(Item, times, map(self.names.__getitem__, codes), tags, origins))
        own, no_shop = self._shops.get(plain_id(user.shop_id or NO_SHOP)), self._shops.get(NO_SHOP)
        if shops.count(own) == len(shops):
            return items, set()
        is_readable = [
            shop == own or (for_operator and is_shared and (shop == no_shop or not user.shop_id))
            for shop, is_shared in zip(shops, self._is_shared[rows].tolist(), strict=True)
        ]
        others = {tag for tag, is_shown in zip(tags, is_readable, strict=True) if not is_shown}
        return list(itertools.compress(items, is_readable)), others

    def _numbers(self, column: str) -> NDArray[np.integer]:
        return self._file.read([column], use_threads=False)[0].to_numpy()

    def _coded(self, column: str) -> tuple[list[str], NDArray[np.integer]]:
        cells = self._file.read([column], use_threads=False)[0].combine_chunks()
        values = cells.dictionary.to_pylist()
        return values, cells.indices.to_numpy().astype(np.min_scalar_type(len(values)))


def erase_items(folder: Path, forgotten: Forgotten) -> bool:
    """Remove the items of forgotten users, and return whether there were any."""
    salt, is_changed = HistoryInfo.load(folder / INFO_FILE).salt, False
    shops: dict[int, set[str | None]] = {}
    for entry in forgotten.entries:
        if entry.salt == salt:
            shops.setdefault(_key(entry.digest), set()).add(entry.shop)
    for kind in KINDS if shops else ():
        items = pq.read_table(path := folder / file_of(kind))
        is_gone = np.isin(items["user"], np.array([*shops], np.uint64))
        is_gone[is_gone] = [
            item["is_shared"] or bool({None, item["shop"]} & shops[item["user"]])
            for item in items.filter(is_gone).to_pylist()
        ]
        if is_gone.any():
            pq.write_table(items.filter(~is_gone), path, compression="zstd")
            is_changed = True
    return is_changed


def _key(digest: str) -> int:
    return int(digest[:KEY_DIGITS], 16)
