"""Who said each example text in a run's record, so that `forget` finds it once their rows are gone.

Both the texts and the ids are kept as salted digests, and outside the report site. Only runs
since 0.2 have attributions, and only their examples expire.
"""

from collections.abc import Iterable, Mapping

from pydantic import Field

from askahead.common.document import Document
from askahead.records.forgotten import Speaker, id_digest
from askahead.registry.store import Store

_FOLDER = "attributions/"


class _Stored(Document):
    speakers: dict[str, list[Speaker]] = Field(default_factory=dict)


class Attributions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, run_id: str, salt: str, speakers: Mapping[str, Iterable[Speaker]]) -> None:
        stored = self._read(run_id)
        for text, each in speakers.items():
            stored.speakers[id_digest(salt, "text", text)] = [s.digested(salt) for s in each]
        self._store.storage.write(_key(run_id), stored.to_bytes())

    def of(self, run_id: str, salt: str, texts: Iterable[str]) -> dict[str, list[Speaker]]:
        """The digested speakers of those texts that have any."""
        stored = self._read(run_id).speakers
        return {t: found for t in texts if (found := stored.get(id_digest(salt, "text", t)))}

    def run_ids(self) -> set[str]:
        keys = self._store.storage.list_keys(_FOLDER)
        return {key.removeprefix(_FOLDER).removesuffix(".json") for key in keys}

    def delete(self, run_id: str) -> None:
        self._store.storage.delete(_key(run_id))

    def _read(self, run_id: str) -> _Stored:
        return self._store.read(_key(run_id), _Stored) or _Stored()


def _key(run_id: str) -> str:
    return f"{_FOLDER}{run_id}.json"
