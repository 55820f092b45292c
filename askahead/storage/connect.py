"""Opens the storage that a path or a URI names."""

from pathlib import Path

from askahead.errors import Refusal, holds_credentials
from askahead.storage.base import Storage, in_bucket
from askahead.storage.bucket import Bucket
from askahead.storage.folder import Folder


def open_storage(location: str, like: str | None = None) -> Storage:
    """Open a bucket or a folder. A new folder gets the permissions of the folder `like`."""
    if in_bucket(location):
        return open_bucket(location)
    return Folder(Path(location), Path(like) if like else None)


def open_bucket(uri: str) -> Bucket:
    if holds_credentials(uri):  # the client libraries would quote them in their errors
        raise Refusal(f"Leave the credentials out of {uri}, and put them in the environment.")
    if uri.startswith("gs://"):
        from askahead.storage.gcs import GcsPrefix

        return GcsPrefix(uri)
    from askahead.storage.s3 import S3Prefix

    return S3Prefix(uri)
