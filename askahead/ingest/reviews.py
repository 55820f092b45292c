"""Reads the labels that reviewers gave, and applies them over those of the files and the log."""

import datetime as dt
import functools
from contextlib import closing
from dataclasses import replace
from zoneinfo import ZoneInfo

from askahead.common.timeutil import day_of
from askahead.data import sql
from askahead.errors import Refusal
from askahead.files.table import RawTable
from askahead.ingest.days import Days
from askahead.ingest.own_tables import between
from askahead.protocols.task import Task
from askahead.records.exclusions import Exclusions
from askahead.records.forgotten import Forgotten
from askahead.records.review import ReviewLabel
from askahead.spec.base import Spec


def read_reviews(
    task: Task, date: dt.date | None, exclusions: Exclusions, forgotten: Forgotten
) -> list[ReviewLabel]:
    """The masked labels in force, oldest first, that a night for `date` may learn from.

    A night for yesterday takes those of today's turns too. One for an earlier date sees no turn
    from after it.
    """
    spec = task.spec
    if not (task.review and spec.has_database):
        return []
    last = date if date and date < spec.yesterday else dt.date.max
    zone, mask = ZoneInfo(spec.timezone), functools.cache(spec.masker.text)
    labels, kept = _in_force(spec), []
    are_forgotten = forgotten.covers([label.item.turn.speaker for label in labels])
    for label, is_forgotten in zip(labels, are_forgotten, strict=True):
        time = label.item.turn.time
        day = None if time is None else day_of(time, zone)
        if not (is_forgotten or (day and (day > last or exclusions.is_excluded(day)))):
            label.item.turn = label.item.turn.reworded(mask)
            kept.append(label)
    return kept


def with_reviews(
    db: sql.Connection,
    task: Task,
    examples: RawTable,
    labels: list[ReviewLabel],
    days: Days,
    date: dt.date,
) -> RawTable:
    if not (labels and task.review):
        return examples
    window = between(date - dt.timedelta(task.spec.training.window_days - 1), date)
    kept = days.not_excluded(window)  # a label on a row that is left out would be lost with it
    return replace(examples, view=task.review.with_labels(db, examples.view, labels, kept))


def _in_force(spec: Spec) -> list[ReviewLabel]:
    from askahead.database.connection import Database  # slow to import
    from askahead.database.review_labels import ReviewLabels

    try:
        with closing(Database(spec.database)) as database:
            return ReviewLabels(database, spec.name).in_force()
    except Refusal:
        if spec.serving.learn:  # a night that does not learn from the log may be out of its reach
            raise
        return []
