"""A summary of each recent run, cached in one file so that a run need not read every record."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from pydantic import Field, ValidationError

from askahead.common.document import Document
from askahead.records.drift import FEWEST_ROWS, Drift, Estimate
from askahead.records.hindsight import retell
from askahead.records.quotes import masked_text
from askahead.records.run import Outcome, RunRecord
from askahead.registry.runs import SITE, Runs, is_run_id, key_of
from askahead.registry.store import Store

MOST_RUNS = 1_000
HISTORY_FILE = "history.json"

_FORMAT = 2  # raise it when a line gains a field, so that cached lines are made again
_LONGEST_EXPLANATION = 600
_ALWAYS_READ = 30  # the newest records, so that damage to one is noticed
_EVERY_NIGHT = ("canary", "ingest", "validate", "labels", "drift", "memory")


class Line(Document):
    """What the site's overview pages need to know about one run."""

    run_id: str
    started: dt.datetime
    date: dt.date
    outcome: Outcome | None
    explanation: str
    seconds: float
    retraining_seconds: float
    candidate_version: str | None
    compared_with: str | None
    """The live version, if drift was checked against one."""
    appeared: list[str]
    vanished: list[str]
    estimates: list[Estimate]
    has_audit: bool = False
    is_trial: bool = False
    drifted: int = 0
    """The number of signals that drifted."""
    metric: str | None = None
    score: float | None = None
    """The live version's main metric on the night's new labels."""
    score_rows: int | None = None
    has_few_labels: bool = False

    @classmethod
    def of(cls, run: RunRecord) -> Self:
        findings = run.drift.findings if run.drift else []
        features = [each for each in findings if each.drifted and each.kind == "feature"]
        checked = run.decision if run.drift and run.drift.rows else None
        line = cls(
            run_id=run.run_id,
            started=run.started,
            date=run.date or run.started.date() - dt.timedelta(1),
            outcome=run.outcome,
            explanation=" ".join(retell(run, most=1, spec=None))[:_LONGEST_EXPLANATION],
            seconds=sum(step.seconds for step in run.steps),
            retraining_seconds=sum(s.seconds for s in run.steps if s.name not in _EVERY_NIGHT),
            candidate_version=run.candidate_version,
            compared_with=checked.live_version if checked else None,
            appeared=[each.name for each in features if each.change == "appeared"],
            vanished=[each.name for each in features if each.change == "vanished"],
            estimates=run.drift.estimates if run.drift else [],
            has_audit=bool(run.audit),
            is_trial=bool(run.trial),
            drifted=len(run.drifted),
            metric=run.evaluation.against_popularity.metric if run.evaluation else None,
        )
        if run.drift:
            line._take_score(run.drift)
        return line

    def _take_score(self, drift: Drift) -> None:
        if score := drift.score:
            self.metric, self.score, self.score_rows = score.metric, score.value, score.rows
            self.has_few_labels = score.rows < FEWEST_ROWS
            return
        # An early record has the score only among its findings, and not its rows.
        for finding in (each for each in drift.findings if each.kind == "quality"):
            self.score = sum(share.after for share in finding.shares if share.value == "score")
            self.has_few_labels = drift.has_too_few(finding)


class RunHistory(Document):
    format: int = 0
    lines: list[Line] = Field(default_factory=list)
    """The runs, trials too, in the order in which they started."""
    pages: dict[str, str] = Field(default_factory=dict)
    """For each page that is rewritten only when needed, a digest of what it was written from."""
    damaged: list[str] = Field(default_factory=list, exclude=True)
    """The keys of the records that could not be read, and of stray files among them."""
    last_is_damaged: bool = Field(False, exclude=True)
    """Whether nothing is known of how the newest run ended."""

    @classmethod
    def refreshed(cls, store: Store, *, anew: bool = False) -> Self:
        """Load the history and bring it up to date. With `anew`, rebuild it from the records."""
        runs, kept = Runs(store), cls() if anew else cls._cached(store)
        finished = {line.run_id: line for line in kept.lines if line.outcome}
        for kept_line in finished.values():
            kept_line.explanation = masked_text(kept_line.explanation, store.masker)

        ids = runs.ids()[-MOST_RUNS:]
        # The site's pages show the last candidate, drift check and audit of labels in full.
        shown = (
            max(
                (each.run_id for each in kept.nights if each.outcome and getattr(each, field)),
                default="",
            )
            for field in ("candidate_version", "compared_with", "has_audit")
        )
        unread = finished.keys() - {*ids[-_ALWAYS_READ:], *shown}

        def line(run_id: str) -> Line | None:
            if run_id in unread:
                return finished[run_id]
            return Line.of(record) if (record := runs.readable(run_id)) else None

        with ThreadPoolExecutor(8) as pool:
            lines = dict(zip(ids, pool.map(line, ids), strict=True))
        trials = {run_id for run_id, found in lines.items() if found and found.is_trial}
        last = max(filter(is_run_id, lines.keys() - trials), default=None)
        return cls(
            format=_FORMAT,
            lines=list(filter(None, lines.values())),
            pages=kept.pages,
            damaged=[key_of(each) for each in ids if not lines[each]] + runs.strays(),
            last_is_damaged=bool(last and not lines[last]),
        )

    @classmethod
    def _cached(cls, store: Store) -> Self:
        with suppress(ValidationError):  # a damaged cache is rebuilt from the records
            kept = cls.model_validate_json(store.storage.read(SITE + HISTORY_FILE) or b"{}")
            if kept.format == _FORMAT:
                return kept
        return cls()

    @property
    def nights(self) -> list[Line]:
        return [line for line in self.lines if not line.is_trial]

    @property
    def trials(self) -> list[Line]:
        return [line for line in self.lines if line.is_trial]

    @property
    def by_date(self) -> dict[dt.date, Line]:
        """The last run of each date, except that a skipped rerun does not hide one that trained."""
        chosen: dict[dt.date, Line] = {}
        for line in self.nights:
            earlier = chosen.get(line.date)
            if not (earlier and earlier.candidate_version and line.outcome == "skipped"):
                chosen[line.date] = line
        return dict(sorted(chosen.items()))
