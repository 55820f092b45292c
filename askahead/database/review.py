"""One model's review queue. A turn is leased to one reviewer at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.review_rows import in_chunks, item_row, locked, no_row, remembered
from askahead.database.tables import review_items as items
from askahead.database.tables import review_labels as labels
from askahead.database.tables import review_queues as queues
from askahead.database.tables import review_skips as skips
from askahead.records.review import ReviewItem

LEASE_SECONDS = 600

_STANDS = labels.c.undone_at.is_(None)
_IS_OPEN = no_row(labels.c.model == items.c.model, labels.c.turn_id == items.c.turn_id, _STANDS)
_IS_SKIPPED = sa.exists().where(skips.c.model == items.c.model, skips.c.turn_id == items.c.turn_id)
_IS_SUSPECT = items.c.reason == "suspect"
_WAS_EXAMPLE = items.c.reason.in_(["suspect", "example"]) & items.c.label.is_not(None)
_IS_EXAMPLE = _WAS_EXAMPLE & _IS_OPEN
_IN_ORDER = (items.c.rank.nulls_last(), items.c.number)
_IS_WAITING = items.c.rank.is_not(None) & _IS_OPEN
_UNLEASED = {"holder": None, "leased_until": 0}


@dataclass(frozen=True)
class ReviewQueue:
    """A `holder` is one open page or one exported file. A `reviewer` is a person."""

    database: Database
    model: str

    def replace(self, new: Iterable[ReviewItem], until: int, made_for: str | None = None) -> None:
        """Put in a new queue, which was chosen from the turns up to the time `until`.

        Leases and skips last. A leased turn stays even if the new queue lacks it, and so does a
        turn that was logged after `until`. Of two items for one turn, the first counts.
        A leased turn keeps its part in a random draw, unless this queue is `made_for` its holder.
        """
        c, rows = items.c, self._rows(new)
        with locked(self.database, self.model) as connection:
            is_leased = (c.leased_until > now()) & _IS_OPEN
            stays = is_leased | (sa.func.coalesce(c.logged_at, until) > until)
            connection.execute(items.delete().where(self._mine, ~stays))
            for row in connection.execute(self._select(c.turn_id, c.item, c.holder)).all():
                # The new queue may give the id of its cluster to another.
                item = _item(row).model_copy(update={"cluster": None})
                if again := rows.pop(row.turn_id, None):
                    fresh = ReviewItem.model_validate_json(again["item"])
                    is_superseded = made_for and row.holder == made_for
                    item = fresh if is_superseded else _as_handed_out(item, fresh)
                change = items.update().where(self._mine, c.turn_id == row.turn_id)
                connection.execute(change.values(item_row(self.model, item)))
            if rows:
                connection.execute(items.insert(), list(rows.values()))
            gone = skips.c.turn_id.not_in(self._select(c.turn_id))
            connection.execute(skips.delete().where(skips.c.model == self.model, gone))
            mine = queues.update().where(queues.c.model == self.model)
            connection.execute(mine.values(built_until=until))

    def add(self, new: Iterable[ReviewItem]) -> None:
        """Add turns. One that is in the queue already stays as it is."""
        if rows := list(self._rows(new).values()):
            with locked(self.database, self.model) as connection:
                connection.execute(self.database.insert(items).on_conflict_do_nothing(), rows)

    def lease(
        self, holder: str, reviewer: str, count: int, seconds: int = LEASE_SECONDS
    ) -> list[ReviewItem]:
        """Lease the first turns that are unlabelled, not another's, and not skipped by `reviewer`.

        Those that the holder has already come first, and their leases are renewed.
        """
        c, is_skipped = items.c, _IS_SKIPPED.where(skips.c.reviewer == reviewer)
        query = self._select(c.turn_id, c.item).where(_IS_WAITING, ~is_skipped)
        query = query.where(_is_free_for(holder)).limit(count)
        first = sa.case((c.holder == holder, 0), else_=1)
        return self._lease(query.order_by(first, c.rank, c.turn_id), holder, seconds)

    def lease_again(self, turn_id: str, holder: str, reviewer: str) -> list[ReviewItem]:
        """Lease a turn whose label or skip was taken back, unless another holder has it by now."""
        c, s = items.c, skips.c
        with self.database.transaction(flushed=False) as connection:
            mine = (s.model == self.model) & (s.reviewer == reviewer)
            connection.execute(skips.delete().where(mine, s.turn_id == turn_id))
        query = self._select(c.turn_id, c.item).where(c.turn_id == turn_id, _IS_OPEN)
        return self._lease(query.where(_is_free_for(holder)), holder, LEASE_SECONDS)

    def lease_cluster(self, cluster: str, holder: str, most: int) -> list[ReviewItem]:
        """Lease the unlabelled turns of a new topic, except those that another holder has."""
        c = items.c
        query = self._select(c.turn_id, c.item).where(c.cluster == cluster, _IS_OPEN)
        query = query.where(_is_free_for(holder)).order_by(*_IN_ORDER)
        return self._lease(query.limit(most), holder, LEASE_SECONDS)

    @contextmanager
    def leasing(
        self, wanted: Sequence[ReviewItem], holder: str, count: int, seconds: int
    ) -> Iterator[list[ReviewItem]]:
        """Lease the first of these turns that are queued and free, unless the block fails."""
        c = items.c
        with locked(self.database, self.model) as connection:
            free = {*connection.scalars(self._select(c.turn_id).where(_is_free_for(holder)))}
            distinct = {each.turn.turn_id: each for each in reversed(wanted)}
            order = dict.fromkeys(each.turn.turn_id for each in wanted)
            taken = [turn_id for turn_id in order if turn_id in free][:count]
            self._give(connection, taken, holder, seconds)
            yield [distinct[turn_id] for turn_id in taken]

    def held_by(self, prefix: str) -> list[ReviewItem]:
        """The turns whose last holder's name begins so."""
        query = self._select(items.c.item).where(items.c.holder.startswith(prefix, autoescape=True))
        return list(map(_item, self.database.rows(query)))

    def release(self, holder: str) -> None:
        with locked(self.database, self.model) as connection:
            held = items.update().where(self._mine, items.c.holder == holder)
            connection.execute(held.values(_UNLEASED))

    def skip(self, turn_id: str, holder: str, reviewer: str) -> None:
        """Leave a turn to the other reviewers."""
        c, row = items.c, {"model": self.model, "turn_id": turn_id, "reviewer": reviewer}
        with locked(self.database, self.model) as connection:
            held = items.update().where(self._mine, c.turn_id == turn_id, c.holder == holder)
            connection.execute(held.values(_UNLEASED))
            connection.execute(self.database.insert(skips).on_conflict_do_nothing(), row)

    def find(self, turn_ids: Iterable[str]) -> dict[str, ReviewItem]:
        """Those of the turns that are in the queue, by id."""
        query = self._select(items.c.turn_id, items.c.item)
        return {
            row.turn_id: _item(row)
            for some in in_chunks(turn_ids)
            for row in self.database.rows(query.where(items.c.turn_id.in_(some)))
        }

    def clusters(self) -> dict[str, list[ReviewItem]]:
        """The unlabelled turns of each new topic, the largest first."""
        c, found = items.c, defaultdict[str, list[ReviewItem]](list)
        query = self._select(c.cluster, c.item).where(c.cluster.is_not(None), _IS_OPEN)
        for row in self.database.rows(query.order_by(*_IN_ORDER)):
            found[row.cluster].append(_item(row))
        return dict(sorted(found.items(), key=lambda pair: -len(pair[1])))

    def examples(self, intents: Sequence[str] | None) -> list[ReviewItem]:
        """The unreviewed examples of some intents, suspect ones first. With None, only those."""
        wanted = items.c.label.in_(intents) if intents else _IS_SUSPECT
        query = self._select(items.c.item).where(_IS_EXAMPLE, wanted).order_by(*_IN_ORDER)
        return list(map(_item, self.database.rows(query)))

    def example_intents(self) -> set[str]:
        """The labels that the examples had on the last night."""
        query = self._select(items.c.label).where(_WAS_EXAMPLE).distinct()
        return {row.label for row in self.database.rows(query)}

    def example_counts(self, *, only_suspects: bool = False) -> Counter[str]:
        return self._counts(items.c.label, _IS_EXAMPLE & (_IS_SUSPECT if only_suspects else True))

    def waiting(self) -> Counter[str]:
        """The number of turns that are still to be labelled, by reason."""
        return self._counts(items.c.reason, _IS_WAITING)

    def untouched(self, logged_after: int) -> Counter[str]:
        """The same, of the turns after a time that nobody has skipped."""
        c = items.c
        return self._counts(c.reason, _IS_WAITING & ~_IS_SKIPPED & (c.logged_at > logged_after))

    def first_rank(self) -> int:
        query = self._select(items.c.rank).where(_IS_WAITING).order_by(items.c.rank).limit(1)
        return next((row.rank for row in self.database.rows(query)), 0)

    def texts_among(self, digests: Iterable[str]) -> set[str]:
        """Those of the `text_digest`s that a turn to hand out has, or a labelled one."""
        wanted, found = list({*digests}), set[str]()
        for table, counts in ((items, items.c.rank.is_not(None)), (labels, _STANDS)):
            c = table.c
            query = sa.select(c.text_digest).where(c.model == self.model, counts)
            rows = self.database.rows(query.where(c.text_digest.in_(wanted)))
            found.update(row.text_digest for row in rows)
        return found

    def claim_top_up(self, time: int, seconds_between: float) -> tuple[int, int] | None:
        """The times of the last night's queue and of the last top-up, unless that was just now."""
        mine = queues.c.model == self.model
        with locked(self.database, self.model) as connection:
            row = connection.execute(queues.select().where(mine)).one()
            if abs(time - (row.topped_up_until or 0)) < seconds_between * 10**6:
                return None
            connection.execute(queues.update().where(mine).values(topped_up_until=time))
        return row.built_until or 0, row.topped_up_until or 0

    def _counts(self, by: sa.ColumnElement[str], among: sa.ColumnElement[bool]) -> Counter[str]:
        query = self._select(by, sa.func.count()).where(among).group_by(by)
        return Counter(dict(self.database.rows(query)))

    def _lease(self, query: sa.Select[Any], holder: str, seconds: int) -> list[ReviewItem]:
        with locked(self.database, self.model) as connection:
            rows = connection.execute(query).all()
            self._give(connection, [row.turn_id for row in rows], holder, seconds)
        return list(map(_item, rows))

    def _give(self, connection: sa.Connection, ids: list[str], holder: str, seconds: int) -> None:
        lease = items.update().values(holder=holder, leased_until=now() + seconds * 10**6)
        for some in in_chunks(ids):
            connection.execute(lease.where(self._mine, items.c.turn_id.in_(some)))

    def _rows(self, new: Iterable[ReviewItem]) -> dict[str, dict[str, Any]]:
        rows: dict[str, dict[str, Any]] = {}
        for item in remembered(self.database, list(new)):
            row = item_row(self.model, item)
            rows.setdefault(row["turn_id"], row)
        return rows

    @property
    def _mine(self) -> sa.ColumnElement[bool]:
        return items.c.model == self.model

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).where(self._mine)


def _is_free_for(holder: str) -> sa.ColumnElement[bool]:
    return (items.c.holder == holder) | (items.c.leased_until <= now())


def _as_handed_out(old: ReviewItem, new: ReviewItem) -> ReviewItem:
    """A turn that was picked for being hard must not come back labelled as a random one."""
    if old.draw or old.reason == "random":
        drawn = old.model_dump(include={"reason", "draw", "answer", "version"})
        return new.model_copy(update=drawn)
    return new.model_copy(update={"reason": old.reason}) if new.reason == "random" else new


def _item(row: sa.Row[Any]) -> ReviewItem:
    return ReviewItem.model_validate_json(row.item)
