"""Stores a model's memory beside its versions.

A memory's files never change. One pointer lists the memories with their checksums, and changes by
compare-and-swap, so a reader sees a whole memory or none of it.
"""

import datetime as dt
import hashlib
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from pydantic import ValidationError

from askahead.protocols.memory import Memory
from askahead.records.memory import MemoryManifest, MemoryPointer
from askahead.registry.store import Damaged, Store

_FOLDER = "memory/"
_POINTER_KEY = "memory.json"
_KEPT = 2
_LATEST_ZONE = dt.timezone(dt.timedelta(hours=14))


class Memories:
    def __init__(self, store: Store) -> None:
        self._storage = store.storage

    def kept(self) -> list[MemoryManifest]:
        """The stored memories, the current one first."""
        if (kept := _parsed(self._storage.read(_POINTER_KEY))) is None:
            raise self._damaged(_POINTER_KEY, "is not as askahead wrote it")
        return kept

    def current(self) -> MemoryManifest | None:
        """The memory that servers use. None if there is none, or if the pointer is damaged."""
        return next(iter(_parsed(self._storage.read(_POINTER_KEY)) or ()), None)

    def add(self, date: dt.date, run_id: str, folder: Path) -> MemoryManifest:
        """Make a folder the current memory, unless that is newer. Return the one now current."""
        new = self._upload(date, run_id, folder)
        while True:
            stored = self._storage.read(_POINTER_KEY)
            kept = _parsed(stored) or []
            if kept and (new in kept or is_newer(kept[0], date, run_id)):
                self._prune()
                return kept[0]
            if self._switch(stored, [new, *kept][:_KEPT], folder):
                return new

    def rewrite(self, edit: Callable[[MemoryManifest, Path], bool]) -> bool:
        """Edit the current memory's files, and delete every other memory.

        `edit` returns whether it changed anything, and so does this. A damaged memory cannot be
        edited, so it is deleted too.
        """
        while kept := _parsed(stored := self._storage.read(_POINTER_KEY)):
            with ExitStack() as stack:
                try:
                    folder = stack.enter_context(self.folder(current := kept[0]))
                except Damaged:
                    if self._storage.read(_POINTER_KEY) == stored:
                        break
                    continue  # a night has replaced it
                if is_changed := edit(current, folder):
                    current = self._upload(current.date, current.run_id, folder)
                if self._switch(stored, [current], folder):
                    return is_changed
        self.clear()
        return False

    def clear(self) -> None:
        """Delete every memory."""
        self._storage.delete(_POINTER_KEY)
        self._prune()

    @contextmanager
    def folder(self, memory: MemoryManifest) -> Iterator[Path]:
        """A temporary folder with a memory's files, each checked against its checksum."""
        with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
            for name, checksum in memory.files.items():
                content = self._storage.read(key := _key(memory.name, name))
                if content is None or hashlib.sha256(content).hexdigest() != checksum:
                    raise self._damaged(key, "is missing, or does not match its checksum")
                Path(folder, Path(name).name).write_bytes(content)
            yield Path(folder)

    @contextmanager
    def as_served(self) -> Iterator[Path]:
        """A temporary folder with the memory that a server would use. It is empty if none."""
        with ExitStack() as stack:
            folder = None
            for memory in _parsed(self._storage.read(_POINTER_KEY)) or ():
                with suppress(Damaged):
                    folder = folder or stack.enter_context(self.folder(memory))
            yield folder or Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="askahead-"))
            )

    def for_scorers(self, kind: Memory | None) -> AbstractContextManager[Path | None]:
        """The folder of `as_served`, if scorers read that kind of memory."""
        return self.as_served() if kind and kind.is_read_by_scorers else nullcontext()

    def _upload(self, date: dt.date, run_id: str, folder: Path) -> MemoryManifest:
        name, checksums = f"{date}-{secrets.token_hex(3)}", {}
        for path in sorted(folder.iterdir()):
            content = path.read_bytes()
            checksums[path.name] = hashlib.sha256(content).hexdigest()
            self._storage.write(_key(name, path.name), content)
        return MemoryManifest(name=name, date=date, run_id=run_id, files=checksums)

    def _switch(self, stored: bytes | None, kept: list[MemoryManifest], folder: Path) -> bool:
        """Point to `kept`, whose first has the files of `folder`, if the pointer is `stored`."""
        if not self._storage.swap(_POINTER_KEY, stored, MemoryPointer(kept=kept).to_bytes()):
            return False
        # Until now, another process could prune these files as those of a killed night.
        present = set(self._storage.list_keys(_FOLDER))
        for name in kept[0].files:
            if (key := _key(kept[0].name, name)) not in present:
                self._storage.write(key, (folder / name).read_bytes())
        self._prune()
        return True

    def _prune(self) -> None:
        """Delete the files of every memory that the pointer does not list."""
        keys = self._storage.list_keys(_FOLDER)
        needed = {_key(memory.name, name) for memory in self.kept() for name in memory.files}
        for key in {*keys} - needed:
            self._storage.delete(key)

    def _damaged(self, key: str, problem: str) -> Damaged:
        return Damaged(
            f"The memory is damaged: {self._storage.locate(key)} {problem}. "
            "The next night writes a new one."
        )


def is_newer(memory: MemoryManifest, date: dt.date, run_id: str) -> bool:
    """Whether a run must leave this memory in place.

    One that is dated in the future was a slip, and would otherwise stay until that day.
    """
    is_slip = date <= dt.datetime.now(_LATEST_ZONE).date() < memory.date
    return not is_slip and (memory.date, memory.run_id) > (date, run_id)


def _parsed(stored: bytes | None) -> list[MemoryManifest] | None:
    try:
        return [] if stored is None else MemoryPointer.model_validate_json(stored).kept
    except ValidationError:
        return None


def _key(memory: str, file: str) -> str:
    return f"{_FOLDER}{memory}.{file}"  # with no folder of its own, which pruning would leave
