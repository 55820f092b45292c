"""Reads the server's newest requests as rows to be scored again."""

import datetime as dt
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from askahead.common.document import as_json
from askahead.common.timeutil import DAY, day_of
from askahead.data import sql
from askahead.data.snapshot import SENT_FILE, Rows, Snapshot, Table
from askahead.data.suspect_labels import set_labels_aside
from askahead.errors import Refusal
from askahead.files.table import RawTable
from askahead.ingest.draft import workspace
from askahead.ingest.queries import QUERIES_FILE
from askahead.ingest.renaming import renamed
from askahead.ingest.server_log import read_log
from askahead.ingest.writing import write_examples
from askahead.protocols.task import Task
from askahead.records.traffic import LOOKED_UP
from askahead.registry.forgotten import ForgottenList
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store

MOST_REQUESTS, MOST_DAYS = 10_000, 7

_NO_TRAFFIC = "Give a file of rows to compare the versions on."


@dataclass(frozen=True)
class Replay:
    """The stretch of the log that holds its newest requests."""

    task: Task
    first: int
    last: int
    """`first` and `last` are times in microseconds since 1970."""

    @classmethod
    def of(cls, task: Task) -> Self:
        from askahead.database.connection import Database  # slow to import
        from askahead.database.log import Log

        spec, times = task.spec, []
        if spec.has_database:
            with closing(Database(spec.database)) as database:
                times = Log(database, spec.name).newest_times(MOST_REQUESTS)
        if not times:
            raise Refusal(f"The server has logged no request for '{spec.name}'. {_NO_TRAFFIC}")
        return cls(task, min(at for at in times if at > times[0] - MOST_DAYS * DAY), times[0])

    @property
    def days(self) -> tuple[dt.date, dt.date]:
        zone = ZoneInfo(self.task.spec.timezone)
        return day_of(self.first, zone), day_of(self.last, zone)

    def read(self, folder: Path, pasts: Mapping[bool, Snapshot]) -> tuple[Table, Rows]:
        """Return the masked requests with their context, and the rows that the model was asked.

        `pasts` are the snapshots for versions that use a memory, and for any that do not. Each is
        given the histories that the requests came with.
        """
        spec, path = self.task.spec, folder / QUERIES_FILE
        # The spec may keep nights from learning from the log, and this learns nothing.
        serving = spec.serving.model_copy(update={"learn": True})
        task = replace(self.task, spec=spec.model_copy(update={"serving": serving}))
        styles = pasts[True].info.styles if task.history_days else {}
        with workspace(spec.timezone) as (db, scratch):
            logged = read_log(db, task, *self.days, styles, scratch, ForgottenList(spec).read())
            if not logged:
                raise Refusal(f"The newest requests are all of forgotten people. {_NO_TRAFFIC}")
            view, features = renamed(db, logged.view, spec.intents.mapping), logged.features
            rows = RawTable(
                task.examples.schema, view, [], [], {f: f for f in features}, frozenset()
            )
            write_examples(db, rows, logged.blocks, "true", path)
            # The server looks up no history for a version without a memory.
            not_looked_up = f"json_merge_patch(sent, {sql.literal(as_json({LOOKED_UP: None}))})"
            for uses_memory, past in pasts.items():
                db.execute(
                    f"""COPY (SELECT row_order, {"sent" if uses_memory else not_looked_up} AS sent
                              FROM {view} WHERE sent IS NOT NULL)
                        TO {sql.literal(past.folder / SENT_FILE)} (FORMAT parquet)"""
                )
        set_aside = SetAside(Store(spec))
        set_labels_aside(path, [each.day for each in set_aside.suspect_days()])
        return (table := Table(path)), self._asked(table, set_aside)

    def _asked(self, table: Table, set_aside: SetAside) -> Rows:
        is_excluded = set_aside.exclusions().is_excluded
        excluded = np.array([*filter(is_excluded, np.unique(table.days).tolist())], "M8[D]")
        is_new = (table.times >= self.first) & (table.times <= self.last)
        rows = np.flatnonzero(table.is_example & is_new & ~np.isin(table.days, excluded))[::-1]
        if not len(rows):
            raise Refusal(f"The newest requests are all excluded or forgotten. {_NO_TRAFFIC}")
        # The turns that a request brought as its context have its time, and come before it.
        requests = np.column_stack([table.group_ids[rows], table.times[rows]])
        return np.sort(rows[np.unique(requests, axis=0, return_index=True)[1]])
