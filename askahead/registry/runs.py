"""The store's history of runs."""

import hashlib
import re
from collections.abc import Container, Iterator
from contextlib import suppress

from askahead.errors import AskaheadError
from askahead.records.manifest import Manifest
from askahead.records.quotes import masked
from askahead.records.run import RunRecord
from askahead.registry.store import Damaged, Store

SITE = "reports/"
REPORT_FILE = "report.html"
EVIDENTLY_FILE = "evidently.html"
EXPECTATIONS_FILE = "expectations.html"
SPEC_FILE = "spec.json"
LOG_FILE = "kfp.log"
LIBRARY_PAGES = (EVIDENTLY_FILE, EXPECTATIONS_FILE)

_LARGE_SCRIPT = 1_000_000
_FOLDER = "runs/"
_IMPORTED = "imported/"
_RECORD_KEY = re.compile(r"runs/([\w.-]+)\.json")
_RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{6}")


def is_run_id(name: str) -> bool:
    """Whether a record's name is one that a run would give it."""
    return bool(_RUN_ID.fullmatch(name))


def key_of(run_id: str) -> str:
    return f"{_FOLDER}{run_id}.json"


def _imported_key(run_id: str) -> str:
    return f"{_IMPORTED}{run_id}.json"


def _is_whole(record: RunRecord) -> bool:
    """Whether the record has each part that its other parts imply, and that its readers rely on."""
    judged = record.decision and record.evaluation
    has_drift = record.decision or not record.drift or record.outcome in (None, "failed")
    return bool(
        record.started.tzinfo
        and has_drift
        and (judged or not record.verdict)
        and (record.verdict or not record.candidate_version)
    )


class _Gone(AskaheadError):
    """The store has no record of a run."""


class Runs:
    """The records of runs, and the files attached to them. Run ids sort by start time.

    Private data in a record is masked when it is saved, and again when it is loaded. A record that
    came from another store with its version is kept apart, since it is no night of this one.
    """

    def __init__(self, store: Store) -> None:
        self._store, self.masker = store, store.masker

    def save(self, record: RunRecord) -> None:
        key = (_imported_key if record.imported_from else key_of)(record.run_id)
        self._store.storage.write(key, masked(record, self.masker).to_bytes())

    def load(self, run_id: str) -> RunRecord:
        return masked(self.as_stored(run_id), self.masker)

    def as_stored(self, run_id: str) -> RunRecord:
        """The record unmasked, if it is from before masking was on."""
        for key in (key_of(run_id), _imported_key(run_id)):
            try:
                record = self._store.read(key, RunRecord)
            except Damaged:
                raise self._damaged(key) from None
            if record and (record.run_id != run_id or not _is_whole(record)):
                raise self._damaged(key)
            if record:
                return record
        raise _Gone(f"The record of run {run_id} is gone from the store. Run again.")

    def of_version(self, manifest: Manifest) -> RunRecord | None:
        """The record of the run that trained a version, or None if it is damaged or gone."""
        return self.find(manifest.run_id)

    def find(self, run_id: str) -> RunRecord | None:
        """The record, or None if it is damaged or gone."""
        with suppress(Damaged, _Gone):
            return self.load(run_id)
        return None

    def readable(self, run_id: str) -> RunRecord | None:
        """The record, or None if it is damaged."""
        with suppress(Damaged):
            return self.load(run_id)
        return None

    def ids(self) -> list[str]:
        """List the names of the records. Some of them may be damaged."""
        found = map(_RECORD_KEY.fullmatch, self._store.storage.list_keys(_FOLDER))
        return [match[1] for match in found if match]

    def imported_ids(self) -> list[str]:
        """List the names of the records that came from other stores."""
        keys = self._store.storage.list_keys(_IMPORTED)
        return [*filter(is_run_id, (k.removeprefix(_IMPORTED).removesuffix(".json") for k in keys))]

    def strays(self) -> list[str]:
        """List the keys of the files that lie among the records, but are not named as one."""
        keys = self._store.storage.list_keys(_FOLDER)
        return [key for key in keys if not _RECORD_KEY.fullmatch(key)]

    def newest_first(self, damaged: list[str] | None = None) -> Iterator[RunRecord]:
        """Yield the readable records, and add the keys of those passed over to `damaged`."""
        for run_id in reversed(self.ids()):
            if record := self.readable(run_id):
                yield record
            elif damaged is not None:
                damaged.append(key_of(run_id))

    def nights(self) -> Iterator[RunRecord]:
        """Yield the readable records of the runs that were not trials, newest first."""
        return (record for record in self.newest_first() if not record.trial)

    def describe_damage(self, key: str) -> str:
        return (
            f"{self._store.storage.locate(key)} is damaged, or is not a run's record. "
            "Restore it from a backup, or delete it."
        )

    def _damaged(self, key: str) -> Damaged:
        return Damaged(self.describe_damage(key))

    def attach(self, run_id: str, name: str, content: bytes) -> None:
        self._store.storage.write(f"{SITE}{run_id}/{name}", content)

    def detach(self, run_id: str, name: str) -> None:
        self._store.storage.delete(f"{SITE}{run_id}/{name}")

    def having(self, names: Container[str]) -> set[str]:
        """Return the ids of the runs that have any of these attachments."""
        paths = (key.split("/") for key in self._store.storage.list_keys(SITE))
        return {path[1] for path in paths if path[-1] in names}

    def attach_evidently(self, run_id: str, page: str) -> None:
        """Store Evidently's page. Its 3.5 MB script never changes, so all runs share one copy."""

        def shared(script: re.Match[str]) -> str:
            if len(script[1]) < _LARGE_SCRIPT or script[1].lstrip().startswith("var metric_"):
                return script[0]
            name = f"assets/{hashlib.sha256(script[1].encode()).hexdigest()[:16]}.js"
            if SITE + name not in self._store.storage.list_keys(f"{SITE}assets/"):
                self._store.storage.write(SITE + name, script[1].encode())
            return f'<script charset="utf-8" src="../{name}"></script>'

        page = re.sub(r"<script>(.*?)</script>", shared, page, flags=re.DOTALL)
        self.attach(run_id, EVIDENTLY_FILE, page.encode())

    def attachments(self, run_id: str) -> set[str]:
        return {key.rpartition("/")[2] for key in self._store.storage.list_keys(f"{SITE}{run_id}/")}

    def read(self, run_id: str, name: str) -> bytes | None:
        return self._store.storage.read(f"{SITE}{run_id}/{name}")

    @property
    def store(self) -> Store:
        return self._store

    def locate(self, run_id: str, name: str) -> str:
        """Return the path or URI of a run's attachment."""
        return self._store.storage.locate(f"{SITE}{run_id}/{name}")
