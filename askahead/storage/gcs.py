"""Storage under a gs:// prefix, with Google's application default credentials."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from google.api_core.exceptions import GoogleAPIError, NotFound, PreconditionFailed
from google.auth.exceptions import GoogleAuthError
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption
from requests import RequestException

from askahead.errors import Refusal
from askahead.storage.bucket import Bucket

_ABSENT = 0  # the generation that a conditional write names for "no such object"


class GcsPrefix(Bucket):
    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        with self._explained("opened", ""):
            self._bucket = Client(project=None).bucket(self._name)

    def _objects(self, prefix: str) -> Iterator[tuple[str, str]]:
        with self._explained("listed", prefix):
            for blob in self._bucket.list_blobs(prefix=self._prefix + prefix):
                yield blob.name, str(blob.generation)

    def read(self, key: str) -> bytes | None:
        return self._read_with_generation(key)[0]

    def download(self, key: str, target: Path) -> None:
        with self._explained("read", key):
            self._bucket.blob(self._prefix + key).download_to_filename(target, raw_download=True)

    def write(self, key: str, content: bytes) -> None:
        with self._explained("written", key):
            self._put(key, content, None)

    def delete(self, key: str) -> None:
        with self._explained("deleted", key), suppress(NotFound):
            self._bucket.delete_blob(self._prefix + key)

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        current, generation = self._read_with_generation(key)
        if current != expected:
            return False
        with self._explained("written", key):
            try:
                self._put(key, content, generation)
            except PreconditionFailed:
                # The client repeats a write whose reply was lost, and then loses to itself.
                return self.read(key) == content
        return True

    def _read_with_generation(self, key: str) -> tuple[bytes | None, int]:
        blob = self._bucket.blob(self._prefix + key)
        with self._explained("read", key):
            try:
                return blob.download_as_bytes(), blob.generation
            except NotFound as error:
                if "bucket does not exist" in str(error):
                    raise
                return None, _ABSENT

    def _put(self, key: str, content: bytes, generation: int | None) -> None:
        kind = mimetypes.guess_type(key)[0] or "application/octet-stream"
        blob = self._bucket.blob(self._prefix + key)
        blob.upload_from_string(content, kind, if_generation_match=generation)

    @contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (GoogleAPIError, GoogleAuthError, DataCorruption, RequestException) as error:
            raise Refusal(
                f"{self.locate(key)} cannot be {action}: {str(error).rstrip('.')}. Check that the "
                "bucket exists, and your Google credentials."
            ) from error
