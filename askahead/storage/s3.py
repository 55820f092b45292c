"""Storage under an S3 prefix. Credentials and the endpoint come from boto3's usual sources."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from askahead.errors import Refusal
from askahead.storage.bucket import Bucket

_LOST_THE_RACE = {"PreconditionFailed", "ConditionalRequestConflict"}


class S3Prefix(Bucket):
    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        config = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
        with self._explained("opened", ""):
            self._client = boto3.client("s3", config=config)

    def _objects(self, prefix: str) -> Iterator[tuple[str, str]]:
        with self._explained("listed", prefix):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._name, Prefix=self._prefix + prefix):
                yield from ((item["Key"], item["ETag"]) for item in page.get("Contents", []))

    def read(self, key: str) -> bytes | None:
        return self._read_with_tag(key)[0]

    def download(self, key: str, target: Path) -> None:
        with self._explained("read", key):
            self._client.download_file(self._name, self._prefix + key, str(target))

    def write(self, key: str, content: bytes) -> None:
        with self._explained("written", key):
            self._put(key, content)

    def delete(self, key: str) -> None:
        with self._explained("deleted", key):
            self._client.delete_object(Bucket=self._name, Key=self._prefix + key)

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        current, tag = self._read_with_tag(key)
        if current != expected:
            return False
        with self._explained("written", key):
            try:
                self._put(key, content, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
            except ClientError as error:
                if error.response["Error"]["Code"] not in _LOST_THE_RACE:
                    raise
                # boto3 repeats a write whose reply was lost, and then loses the race to itself.
                return self.read(key) == content
        return True

    def _read_with_tag(self, key: str) -> tuple[bytes | None, str | None]:
        with self._explained("read", key):
            try:
                reply = self._client.get_object(Bucket=self._name, Key=self._prefix + key)
            except self._client.exceptions.NoSuchKey:
                return None, None
            return reply["Body"].read(), reply["ETag"]

    def _put(self, key: str, content: bytes, **options: Any) -> None:
        if kind := mimetypes.guess_type(key)[0]:  # or a browser would download a page, not show it
            options["ContentType"] = kind
        self._client.put_object(Bucket=self._name, Key=self._prefix + key, Body=content, **options)

    @contextmanager
    def _explained(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            raise Refusal(
                f"{self.locate(key)} cannot be {action}: {str(error).rstrip('.')}. Check that the "
                "bucket exists, and the AWS credentials and AWS_ENDPOINT_URL in the environment."
            ) from error
