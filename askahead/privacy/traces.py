"""What one person has left in a model's store: words in its records, and versions that saw them."""

import datetime as dt
import functools
from collections.abc import Iterator, Sequence, Set
from zoneinfo import ZoneInfo

import numpy as np

from askahead.common.timeutil import DAY, microseconds
from askahead.data.speakers import who_said
from askahead.database.erasure import LoggedRow
from askahead.ingest.everyone import Everyone
from askahead.night.trial import task_as_trained
from askahead.privacy.rewriting import rewrite_log, rewrite_run, rewrite_site, stored_records
from askahead.protocols.task import Task
from askahead.records import quotes
from askahead.records.forgotten import Forgotten
from askahead.records.run import RunRecord
from askahead.registry.attributions import Attributions
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store

_LONG_QUOTE, _CUT_END = 100, 40  # characters


class Traces:
    def __init__(self, task: Task, everyone: Everyone, forgotten: Forgotten, person: str) -> None:
        self.task, self.store = task, Store(task.spec)
        self._everyone, self._forgotten, self._person = everyone, forgotten, forgotten.only(person)
        self._is_theirs = np.array(self._person.covers(everyone.speakers), bool)
        self._is_forgotten = np.array(forgotten.covers(everyone.speakers), bool)
        theirs = (column.only(self._is_theirs) for column in everyone.said)
        self._said = [column for column in theirs if len(column.values)]
        self._is_only_theirs = functools.cache(self._nobody_else_said)
        rows = everyone.own_rows
        self.own_rows = rows.filter(self._is_theirs[rows["speaker"].to_numpy()])

    @property
    def has_rows_with_no_shop(self) -> bool:
        return any(self._everyone.speakers[at].shop is None for at in self._is_theirs.nonzero()[0])

    def versions(self, logged: Sequence[LoggedRow]) -> Iterator[str]:
        """The stored versions that trained on any of their rows, going by the rows' times."""
        spec, own = self.task.spec, self.own_rows.to_pylist()
        logged = [row for row in logged if row.model == spec.name and spec.serving.learn]
        for version in sorted({*self.store.versions()} - {*self.store.pointer().pruned}):
            manifest = self.store.manifest(version)
            midnight = dt.datetime.combine(manifest.date + dt.timedelta(1), dt.time.min)
            end = microseconds(midnight, ZoneInfo(spec.timezone))
            inherited_days = (manifest.date - (manifest.afresh_on or manifest.date)).days
            trained = task_as_trained(manifest, self.task)
            days = inherited_days + trained.spec.training.window_days + trained.history_days
            # Pre-training reads unlabelled chats too, and its encoder outlives the training window.
            pretrains = "pretrain" in trained.spec.training_steps
            first = end - days * DAY
            started = _start_of(manifest.run_id)
            rows = [(row["time"], row["speaker"], row["has_label"]) for row in own]
            rows += [(row.time, row.speaker, row.has_label) for row in logged if row.time < started]
            labelled = {speaker for _, speaker, has_label in rows if has_label}
            for time, speaker, _ in rows:
                last = manifest.trained_until if speaker in labelled else end
                in_time = time is None or (time <= last and (pretrains or time >= first))
                if in_time and (pretrains or speaker in labelled):
                    yield f"{spec.name}/{version}"
                    break

    def erase_from_records(self, warnings: list[str]) -> int:
        """Erase their words from the records and reports. Returns the number of runs changed."""
        spec, store, count = self.task.spec, self.store, 0
        store.reword_reasons(self._without_own_quotes)
        SetAside(store).reword_reasons(self._without_own_quotes)
        for old in stored_records(store, warnings):
            rewrite_log(store, old.run_id, self._without_own_quotes)
            values = self._own(quotes.values_in(old))
            new = quotes.without_examples(old, self._own_examples(old, values))
            if values:
                erase = functools.partial(quotes.erased, values=values)
                store.reword_reasons(erase)
                rewrite_log(store, old.run_id, erase)
                new = quotes.reworded(new, erase)
            if new.to_bytes() != old.to_bytes():
                rewrite_run(spec, store, old, quotes.masked(new, spec.masker))
                count += 1
        rewrite_site(spec, store)
        return count

    def _without_own_quotes(self, message: str) -> str:
        return (
            quotes.erased(message, values=self._own({*quotes.quoted_in(message)}))
            if self._said
            else message
        )

    def _own_examples(self, record: RunRecord, values: Set[str]) -> set[str]:
        """A run's own note of who said a text counts before the data as it is now."""
        texts, forgotten = {*quotes.examples_in(record)}, self._forgotten
        noted = Attributions(self.store).of(record.run_id, forgotten.salt, texts)
        own = {
            text
            for text, speakers in noted.items()
            if any(self._person.covers_digested(speakers))
            and all(forgotten.covers_digested(speakers))
        }
        others = texts - noted.keys()
        return own | self._own(others) | {t for t in others if values & {*quotes.feature_values(t)}}

    def _own(self, texts: Set[str]) -> set[str]:
        return {text for text in texts if text and self._said and self._is_only_theirs(text)}

    def _nobody_else_said(self, quote: str) -> bool:
        text = self.task.spec.masker.text(quote)
        # A record from before masking may have cut a long text in the middle of a card number.
        for part in [text, text[:-_CUT_END]] if len(text) > _LONG_QUOTE else [text]:
            if len(who_said(part, self._said)):
                return bool(self._is_forgotten[who_said(part, self._everyone.said)].all())
        return False


def _start_of(run_id: str) -> int:
    """When a run began, in microseconds since 1970. A night reads the log soon after."""
    started = dt.datetime.strptime(run_id.partition("-")[0], "%Y%m%dT%H%M%S.%f%z")
    return int(started.timestamp() * 10**6)
