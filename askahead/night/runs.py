"""The store's history of runs."""

from collections.abc import Iterator

from askahead.errors import AskaheadError
from askahead.night.record import RunRecord
from askahead.release.store import Store

REPORT_FILE = "report.html"
EVIDENTLY_FILE = "evidently.html"
SPEC_FILE = "spec.json"
LOG_FILE = "kfp.log"


class Runs:
    """Run ids sort by the time that the run started."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def save(self, record: RunRecord) -> None:
        self._store.storage.write(f"runs/{record.run_id}.json", record.to_bytes())

    def load(self, run_id: str) -> RunRecord:
        if record := self._store.read(f"runs/{run_id}.json", RunRecord):
            return record
        raise AskaheadError(f"The record of run {run_id} is gone from the store. Run again.")

    def newest_first(self) -> Iterator[RunRecord]:
        for key in reversed(self._store.storage.list_keys("runs/")):
            yield self.load(key.removeprefix("runs/").removesuffix(".json"))

    def attach(self, run_id: str, name: str, content: bytes) -> None:
        self._store.storage.write(f"reports/{run_id}/{name}", content)

    def locate(self, run_id: str, name: str) -> str:
        return self._store.storage.locate(f"reports/{run_id}/{name}")
