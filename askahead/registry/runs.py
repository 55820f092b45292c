"""The store's history of runs."""

import hashlib
import re
from collections.abc import Container, Iterator

from askahead.errors import AskaheadError
from askahead.records.quotes import masked
from askahead.records.run import RunRecord
from askahead.registry.store import Store

SITE = "reports/"
REPORT_FILE = "report.html"
EVIDENTLY_FILE = "evidently.html"
EXPECTATIONS_FILE = "expectations.html"
SPEC_FILE = "spec.json"
LOG_FILE = "kfp.log"
LIBRARY_PAGES = (EVIDENTLY_FILE, EXPECTATIONS_FILE)

_LARGE_SCRIPT = 1_000_000


class Runs:
    """The records of runs, and the files attached to them. Run ids sort by start time.

    Private data in a record is masked when it is saved, and again when it is loaded.
    """

    def __init__(self, store: Store) -> None:
        self._store, self.masker = store, store.masker

    def save(self, record: RunRecord) -> None:
        self._store.storage.write(
            f"runs/{record.run_id}.json", masked(record, self.masker).to_bytes()
        )

    def load(self, run_id: str) -> RunRecord:
        return masked(self.as_stored(run_id), self.masker)

    def as_stored(self, run_id: str) -> RunRecord:
        """The record unmasked, if it is from before masking was on."""
        if record := self._store.read(f"runs/{run_id}.json", RunRecord):
            return record
        raise AskaheadError(f"The record of run {run_id} is gone from the store. Run again.")

    def ids(self) -> list[str]:
        keys = self._store.storage.list_keys("runs/")
        return [key.removeprefix("runs/").removesuffix(".json") for key in keys]

    def newest_first(self) -> Iterator[RunRecord]:
        return map(self.load, reversed(self.ids()))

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
