"""The versioned store: immutable versions, and the `live` pointer with its audit log."""

import datetime as dt
import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from askahead.common.document import Document
from askahead.errors import AskaheadError, Refusal
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry, Pointer
from askahead.spec.base import Spec
from askahead.storage.connect import open_storage
from askahead.storage.updating import update_document

FORMAT = 1

_FORMAT_KEY = "format.json"
_POINTER_KEY = "live.json"
_MANIFEST_FILE = "manifest.json"

D = TypeVar("D", bound=Document)


class Damaged(AskaheadError):
    """A file in the store is missing, or not as it was written."""


class _FormatNumber(Document):
    """The only field of `format.json` that every later format must keep."""

    format: int


class _Format(_FormatNumber):
    task: str = ""


class Store:
    """The versions and the live pointer of one spec, in a folder or a bucket."""

    def __init__(self, spec: Spec) -> None:
        self.storage = open_storage(f"{spec.store.rstrip('/')}/{spec.name}")
        self.masker = spec.masker
        self._format = _Format(format=FORMAT, task=spec.task)
        content, where = self.storage.read(_FORMAT_KEY), self.storage.locate("")
        number = (self._parse(_FORMAT_KEY, content, _FormatNumber) or self._format).format
        if number > FORMAT:
            raise Refusal(
                f"The store {where} has format {number}, and this askahead reads up to "
                f"{FORMAT}. Upgrade askahead."
            )
        found = self._parse(_FORMAT_KEY, content, _Format) or self._format
        if found.task != spec.task:
            raise Refusal(
                f"The store {where} holds a {found.task} model. Give this spec another `name`."
            )

    @property
    def location(self) -> str:
        return self.storage.locate("").rstrip("/")

    def create(self) -> None:
        """Create the store, unless it exists."""
        self.storage.swap(_FORMAT_KEY, None, self._format.to_bytes())

    def read(self, key: str, kind: type[D]) -> D | None:
        return self._parse(key, self.storage.read(key), kind)

    def update(self, key: str, kind: type[D], change: Callable[[D], D]) -> None:
        """Change a document by compare-and-swap, again if someone else changed it meanwhile."""
        update_document(
            self.storage, key, lambda old: change(self._parse(key, old, kind) or kind())
        )

    def pointer(self) -> Pointer:
        return self.read(_POINTER_KEY, Pointer) or Pointer()

    def shown_pointer(self) -> Pointer:
        """The pointer with its reasons masked. It is for people, and never for `move_pointer`."""
        return self.pointer().with_reasons(self.masker.text)

    def live(self) -> Manifest | None:
        version = self.pointer().version
        return self.manifest(version) if version else None

    def move_pointer(self, entry: AuditEntry, seen: Pointer) -> bool:
        """Apply `entry` only if the pointer still equals `seen`, and return whether it did."""
        entry = entry.model_copy(update={"reason": self.masker.text(entry.reason)})
        try:
            if self._swap_pointer(seen, seen.after(entry)):
                return True
        except Refusal:
            if entry not in self.pointer().audit:
                raise
        # A write can succeed though its reply is lost, and a retry would roll back twice.
        return entry in self.pointer().audit

    def mark_pruned(self, versions: list[str], seen: Pointer) -> bool:
        """List versions as pruned if the pointer still equals `seen`, and return whether it did."""
        return self._swap_pointer(seen, seen.model_copy(update={"pruned": seen.pruned + versions}))

    def reword_reasons(self, edit: Callable[[str], str]) -> None:
        """Edit the reasons in the audit log, and nothing else."""
        while (new := (seen := self.pointer()).with_reasons(edit)) != seen:
            if self._swap_pointer(seen, new):
                return

    def _swap_pointer(self, seen: Pointer, new: Pointer) -> bool:
        stored = self.storage.read(_POINTER_KEY)
        if (self._parse(_POINTER_KEY, stored, Pointer) or Pointer()) != seen:
            return False
        return self.storage.swap(_POINTER_KEY, stored, new.model_dump_json(indent=1).encode())

    def delete_pruned(self) -> None:
        """Delete the files of pruned versions. Their manifests stay, as a record."""
        pruned = set(self.pointer().pruned)
        for key in self.storage.list_keys("versions/") if pruned else ():
            if key.split("/")[1] in pruned and not key.endswith(f"/{_MANIFEST_FILE}"):
                self.storage.delete(key)

    def discard_unfinished(self, version: str) -> None:
        """Delete the files of a version whose manifest was never written."""
        keys = self.storage.list_keys(_key(version, ""))
        for key in keys if _key(version, _MANIFEST_FILE) not in keys else ():
            self.storage.delete(key)

    def versions(self) -> list[str]:
        """List the stored versions in order of date."""
        keys = self.storage.list_keys("versions/")
        return [key.split("/")[1] for key in keys if key.endswith(f"/{_MANIFEST_FILE}")]

    def add_version(self, manifest: Manifest, files: list[Path]) -> None:
        """Store a version. Its manifest is written last, since that is what makes it exist."""
        manifest_key = _key(manifest.version, _MANIFEST_FILE)
        if self.storage.read(manifest_key) is not None:
            return  # a step that is retried must not rewrite it
        checksums = {}
        for path in files:
            content = path.read_bytes()
            checksums[path.name] = hashlib.sha256(content).hexdigest()
            self.storage.write(_key(manifest.version, path.name), content)
        self.storage.write(
            manifest_key, manifest.model_copy(update={"files": checksums}).to_bytes()
        )

    def manifest(self, version: str) -> Manifest:
        key = _key(version, _MANIFEST_FILE)
        if not (manifest := self.read(key, Manifest)):
            raise self._damaged(key, "is missing")
        if manifest.version != version or not manifest.files:
            raise self._damaged(key, "is not as askahead wrote it")
        return manifest

    @contextmanager
    def bundle(self, version: str, only: str | None = None) -> Iterator[Path]:
        """A temporary folder with a version's files, each checked against its checksum."""
        with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
            for name, checksum in self.manifest(version).files.items():
                if only not in (None, name):
                    continue
                content = self.storage.read(_key(version, name))
                if content is None:
                    self.pointer().refuse_if_pruned(version)
                    raise self._damaged(_key(version, name), "is missing")
                if hashlib.sha256(content).hexdigest() != checksum:
                    raise self._damaged(_key(version, name), "does not match its checksum")
                Path(folder, Path(name).name).write_bytes(content)
            yield Path(folder)

    def _parse(self, key: str, content: bytes | None, kind: type[D]) -> D | None:
        try:
            return None if content is None else kind.model_validate_json(content)
        except ValidationError as error:
            raise self._damaged(key, "is not as askahead wrote it") from error

    def _damaged(self, key: str, problem: str) -> Damaged:
        remedy = ", or make another version live" if key.startswith("versions/") else ""
        return Damaged(
            f"The store is damaged: {self.storage.locate(key)} {problem}. "
            f"Restore it from a backup{remedy}."
        )


def version_of(date: dt.date, run_id: str) -> str:
    """Name a version after its date and the random suffix of its run's id."""
    return f"{date}-{run_id.rpartition('-')[2]}"


def is_version_of(version: str, run_id: str) -> bool:
    return version.rpartition("-")[2] == run_id.rpartition("-")[2]


def _key(version: str, file: str) -> str:
    return f"versions/{version}/{file}"
