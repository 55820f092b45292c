"""Finds the data files at a location: a file, a folder, a glob pattern or a bucket's prefix."""

import glob
import re
import tempfile
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from multiprocessing.pool import ThreadPool
from pathlib import Path, PurePosixPath

from askahead.errors import Refusal, is_disk_full
from askahead.storage.base import in_bucket
from askahead.storage.bucket import split_uri
from askahead.storage.connect import open_bucket

PLAIN_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
FORMATS = PLAIN_FORMATS | {".xlsx": "workbook", ".xlsm": "workbook"}
_ONLY_WHEN_NAMED = {".txt": "csv", ".json": "jsonl"}  # in a folder these are notes and manifests
RASA_FORMATS = {".yml": "rasa", ".yaml": "rasa"}
_DOWNLOADS_AT_ONCE = 8
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_(?![^/]*=[^/]*/))")  # but _kind=a/ is a partition
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class SourceFile:
    name: str
    """The path or URI by which the user knows the file."""
    path: Path
    stamp: str
    """A value that changes whenever the file's content does."""

    def check_unchanged(self) -> None:
        if not in_bucket(self.name) and _stamp(self.path) != self.stamp:
            raise Refusal(f"{self.name} changed while it was read. Run again when it is whole.")

    @property
    def gzipped(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def format(self) -> str:
        if found := (FORMATS | _ONLY_WHEN_NAMED | RASA_FORMATS).get(extension(self.name)):
            return found
        raise Refusal(
            f"{self.name} is not in a format that askahead reads. "
            "Save it as .parquet, .csv, .tsv, .jsonl or .xlsx."
        )


Wanted = Callable[[list[SourceFile]], list[SourceFile]]
"""A filter that picks the files to read, before any is downloaded."""


def extension(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def find_files(
    location: str, extensions: Set[str], downloads: Path, wanted: Wanted = list
) -> list[SourceFile]:
    """Return the location's files in name order. Those in a bucket are copied into `downloads`."""
    try:
        if in_bucket(location):
            files = _fetch(location, extensions, Path(tempfile.mkdtemp(dir=downloads)), wanted)
        else:
            files = wanted(_find_locally(location, extensions))
    except OSError as error:
        if is_disk_full(error):
            raise
        raise Refusal(f"{location} cannot be read: {error.strerror}. Check the path.") from error
    if not files:
        raise Refusal(
            f"Found no data at {location}. Check the path: it should lead to a Parquet, CSV, TSV, "
            "JSON Lines or Excel file, or to a folder of them."
        )
    return files


def covers(location: str, file: Path) -> bool:
    """Whether a file at that path would be read as part of the location."""
    whole, target = Path(location).resolve(), file.resolve()
    root = next(folder for folder in (whole, *whole.parents) if target.is_relative_to(folder))
    pattern, name = (path.relative_to(root).as_posix() for path in (whole, target))
    return root == whole or _matches(name, pattern)


def without(aside: str | None, location: str, wanted: Wanted) -> Wanted:
    """Leave the files at `aside` out of a location, unless they are all that it names."""

    def is_aside(name: str) -> bool:
        if not aside or in_bucket(aside) != in_bucket(name):
            return False
        if in_bucket(aside):
            return name == aside or _matches(name, aside)
        return covers(aside, Path(name))

    if is_aside(location):
        return wanted
    return lambda files: wanted([file for file in files if not is_aside(file.name)])


def _matches(name: str, pattern: str) -> bool:
    patterns = [pattern, pattern.replace("**/", ""), f"{pattern.rstrip('/')}/*".lstrip("/")]
    return any(fnmatchcase(name, each) for each in patterns)


def _find_locally(location: str, extensions: Set[str]) -> list[SourceFile]:
    path = Path(location)
    if path.is_file():
        return [SourceFile(location, path, _stamp(path))]
    # The longest part of the path that exists is taken literally, even if its name has brackets.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    pattern = path.relative_to(root).as_posix()
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    found = [root / match for match in matches]
    found += [file for folder in found for file in folder.rglob("*")]
    names = _tables(
        {file.relative_to(root).as_posix() for file in found if file.is_file()}, pattern, extensions
    )
    return [SourceFile(str(root / name), root / name, _stamp(root / name)) for name in names]


def _stamp(path: Path) -> str:
    found = path.stat()
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"  # a copy may keep the mtime


def _fetch(
    location: str, extensions: Set[str], downloads: Path, wanted: Wanted
) -> list[SourceFile]:
    bucket_uri, pattern = split_uri(location)
    bucket = open_bucket(bucket_uri)
    stem = _WILDCARD.split(pattern)[0]
    root = stem[: stem.rfind("/") + 1]
    stamps = bucket.stamps(stem)
    if pattern in stamps:
        names = [pattern.removeprefix(root)]
    else:
        matches = [key.removeprefix(root) for key in stamps if _matches(key, pattern)]
        names = _tables(matches, pattern, extensions)

    def download(file: SourceFile) -> None:
        bucket.download(split_uri(file.name)[1], file.path)

    files = wanted(
        [
            SourceFile(bucket.locate(root + n), downloads / str(at), stamps[root + n])
            for at, n in enumerate(names)
        ]
    )
    with ThreadPool(_DOWNLOADS_AT_ONCE) as pool:
        list(pool.imap_unordered(download, files))  # the first failure ends it
    return files


def _tables(names: Iterable[str], pattern: str, extensions: Set[str]) -> list[str]:
    """Keep the data files, and drop markers such as _SUCCESS and hidden or temporary files."""
    extensions = extensions | (_ONLY_WHEN_NAMED.keys() & {extension(pattern)})
    return sorted(n for n in names if extension(n) in extensions and not _HIDDEN.search(n))
