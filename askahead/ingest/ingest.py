"""Copies the spec's data, and the server's log, into a snapshot."""

import datetime as dt
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from askahead.data import sql
from askahead.data.cell_text import CellStyle
from askahead.data.schema import Source
from askahead.data.snapshot import (
    INFO_FILE,
    MAX_LABEL_LAG,
    SENT_FILE,
    LogCounts,
    Snapshot,
    SnapshotInfo,
    Table,
)
from askahead.data.suspect_labels import set_labels_aside
from askahead.errors import Refusal
from askahead.files.features import Block
from askahead.files.table import RawTable, read_table
from askahead.ingest.activity import read_posted, write_copies_of_examples, write_posted
from askahead.ingest.days import DAYS_COUNTED, Days
from askahead.ingest.file_index import FileIndex
from askahead.ingest.forgotten import own_rows_without, with_users_of_twins
from askahead.ingest.own_tables import (
    between,
    cell_styles,
    first_counted_day,
    masked,
    masked_features,
    without_repeats,
)
from askahead.ingest.server_log import LoggedTable, join_log, read_log
from askahead.ingest.writing import write_examples, write_rows
from askahead.protocols.task import Task
from askahead.registry.forgotten import ForgottenList
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store
from askahead.spec.base import Spec


def ingest(
    task: Task,
    date: dt.date | None,
    folder: Path,
    file_index: FileIndex | None = None,
    live_intents: Iterable[str] = (),
) -> Snapshot:
    """Copy what a night needs, up to the end of `date` (None: the newest day in the data).

    Labels in the server's log may name any of `live_intents`, even one that no table has now.
    """
    spec, masker, file_index = task.spec, task.spec.masker, file_index or FileIndex()
    exclusions = SetAside(Store(spec)).exclusions()
    window = dt.timedelta(spec.longest_window_days)
    history, until = window + dt.timedelta(task.history_days), date or dt.date.max
    wanted = partial(
        file_index.since, date - history - dt.timedelta(DAYS_COUNTED) if date else dt.date.min
    )
    with _workspace(spec.timezone) as (db, scratch):
        tables = [read_table(db, each, spec.date_order, scratch, wanted) for each in task.sources]
        for table in tables:
            _note_days(db, table, file_index)
        own_days = Days.of(db, tables[0].view, exclusions)
        earliest = date or own_days.latest(spec.yesterday)  # the log can only make it later
        with_features = (own_days.last_until(earliest) or earliest) - window
        recent = between(with_features - dt.timedelta(MAX_LABEL_LAG), until)
        blocks = masked_features(db, tables[0], recent, masker, scratch)
        styles = cell_styles(tables[0], blocks)
        counted = max(
            first_counted_day(db, tables[0], earliest, task.counted_rows), earliest - history
        )
        is_older = f"file NOT IN (SELECT file FROM {tables[0].view} WHERE {recent})"
        older = f"day BETWEEN '{counted}' AND '{earliest}' AND {is_older}"
        blocks = masked_features(db, tables[0], older, masker, scratch) + blocks
        (examples, *context), repeats = _cleaned(
            db, spec, tables, blocks, between(earliest - history, until)
        )
        forgotten = ForgottenList(spec).read()
        posted = read_posted(db, task, earliest - history, until, scratch, forgotten)
        if logged := read_log(
            db, task, earliest - window, until, styles, scratch, forgotten, task.history_days
        ):
            examples = join_log(db, task, examples, logged, live_intents)
            examples = with_users_of_twins(db, examples, logged.view)
            blocks += logged.blocks
        days = Days.of(db, examples.view, exclusions) if logged else own_days
        days.check_covers(date, task.examples.name)
        date = date or days.latest(spec.yesterday)
        snapshot = _Draft(db, spec, folder, date - history, date)
        log = snapshot.write_log(logged) if logged else LogCounts()
        if logged and task.history_days:
            write_copies_of_examples(db, task, logged.view, folder)
        if posted:
            log.events = write_posted(db, posted, context, date - history, date, folder)
        return snapshot.write(examples, context, blocks, days, styles, repeats, log)


def ingest_for_queries(
    task: Task, location: str, folder: Path, *, labelled: bool
) -> tuple[Table, Snapshot]:
    """Read a table of rows to be scored, and the spec's data that came before the last of them.

    The table is in time order like any other; its `row_order` column gives the order in the input.
    """
    spec, schema, path = task.spec, task.examples.schema, folder / "queries.parquet"
    schema = schema.without_requiring(*schema.identity, *([] if labelled else ["intent"]))
    with _workspace(spec.timezone) as (db, scratch):
        queries = read_table(db, Source(schema, [location]), spec.date_order, scratch)
        count, last = sql.one_row(db, f"SELECT count(*), max(day) FROM {queries.view}")
        if not count:
            raise Refusal(f"{location} has a header but no rows. Give a file with rows to score.")
        folder.mkdir(parents=True, exist_ok=True)
        blocks = masked_features(db, queries, "true", spec.masker, scratch)
        as_given = (f"{column}_as_given" for column in schema.private)
        write_examples(db, masked(db, queries, spec.masker), blocks, "true", path, *as_given)
        if task.history_days:
            sources = (Source(replace(each, has_features=False), at) for each, at in task.sources)
            tables = [read_table(db, each, spec.date_order, scratch) for each in sources]
            (examples, *context), repeats = _cleaned(
                db, spec, tables, [], between(dt.date.min, last)
            )
            snapshot = _Draft(db, spec, folder, dt.date.min, last)
            set_aside = SetAside(Store(spec))
            days = Days.of(db, examples.view, set_aside.exclusions())
            past = snapshot.write(examples, context, [], days, {}, repeats, LogCounts())
            set_labels_aside(past.examples.path, [each.day for each in set_aside.suspect_days()])
        return Table(path), Snapshot(folder)


@contextmanager
def _workspace(timezone: str) -> Iterator[tuple[sql.Connection, Path]]:
    with tempfile.TemporaryDirectory(prefix="askahead-") as scratch, sql.connect(timezone) as db:
        yield db, Path(scratch)


def _note_days(db: sql.Connection, table: RawTable, file_index: FileIndex) -> None:
    ends = db.execute(f"SELECT file, max(day) FROM {table.view} GROUP BY 1").fetchall()
    files = {file.name: file for file in table.files}
    for name, last_day in ends:
        file_index.note(files[name], last_day or dt.date.max)


def _cleaned(
    db: sql.Connection, spec: Spec, tables: list[RawTable], blocks: list[Block], where: str
) -> tuple[list[RawTable], int]:
    """The tables, masked and without repeats or forgotten people, and the number of repeats.

    The first table has `blocks`.
    """
    forgotten = ForgottenList(spec).read()
    tables = [own_rows_without(db, table, forgotten) for table in tables]
    once = [without_repeats(db, t, blocks if t is tables[0] else [], where) for t in tables]
    return [masked(db, table, spec.masker) for table, _ in once], sum(count for _, count in once)


class _Draft:
    """A snapshot of the days from `first` to `last`, while it is being written."""

    def __init__(
        self, db: sql.Connection, spec: Spec, folder: Path, first: dt.date, last: dt.date
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._db, self._spec, self._folder = db, spec, folder
        self._first, self._date, self._in_window = first, last, between(first, last)

    def write_log(self, logged: LoggedTable) -> LogCounts:
        """Write what the logged requests were sent with, and count what became of them."""
        db, rows = self._db, f"{logged.view} WHERE {self._in_window}"
        db.execute(
            f"""COPY (SELECT row_order, sent FROM {rows}
                        AND sent IS NOT NULL AND row_order NOT IN (SELECT dropped FROM twins))
                TO {sql.literal(self._folder / SENT_FILE)} (FORMAT parquet)"""
        )
        kept, twins, waiting = sql.one_row(
            db,
            f"""SELECT count(*) FILTER (NOT is_twin), count(*) FILTER (is_twin),
                       count(*) FILTER (intent IN (FROM waiting_labels))
                FROM (SELECT intent, row_order IN (SELECT dropped FROM twins) AS is_twin
                      FROM {rows})""",
        )
        return LogCounts(rows=kept, twins=twins, waiting_labels=waiting)

    def write(
        self,
        examples: RawTable,
        context: list[RawTable],
        blocks: list[Block],
        days: Days,
        styles: dict[str, CellStyle],
        repeats: int,
        log: LogCounts,
    ) -> Snapshot:
        def path(table: RawTable) -> Path:
            return self._folder / f"{table.schema.name}.parquet"

        db, where, date = self._db, self._in_window, self._date
        excluded = ", ".join(f"'{day}'" for day in days.excluded)
        kept = f"{where} AND NOT coalesce(day IN ({excluded}), false)" if excluded else where
        rows = {examples.schema.name: write_examples(db, examples, blocks, kept, path(examples))}
        rows |= {table.schema.name: write_rows(db, table, where, path(table)) for table in context}
        SnapshotInfo(
            date=date,
            rows=rows,
            duplicates=repeats,
            features=examples.features,
            headers=sorted(examples.headers),
            last_day=days.last_until(date),
            rows_by_day=days.exported_until(date),
            export_is_due=days.export_is_due(date),
            timezone=self._spec.timezone,
            styles={
                key: styles.get(key) or CellStyle.by_default(examples.schema.kind(key))
                for key in examples.features
            },
            log=log,
            excluded=[day for day in days.excluded if self._first <= day <= date],
        ).save(self._folder / INFO_FILE)
        return Snapshot(self._folder)
