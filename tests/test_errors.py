"""Hiding credentials in error messages."""

import pytest

from askahead.errors import redacted


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('URL: "http://me:pa55@minio:9000/a@b"', 'URL: "http://***@minio:9000/a@b"'),
        ("s3://AKIA:a/b+c@bucket/logs", "s3://***@bucket/logs"),
        ("?X-Amz-Signature=ab12&a=1", "?***&a=1"),
        ("postgresql://u:p@ss@host/has_token=true", "postgresql://***@host/has_token=true"),
        ("bad header b'first-line-of-it\\n'", "bad header b'***\\n'"),
        ("http://minio:9000/me@home is a test", "http://minio:9000/me@home is a test"),
    ],
)
def test_credentials_are_hidden_and_nothing_else_is(monkeypatch, text, expected):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "first-line-of-it\n")
    monkeypatch.setenv("PGPASSWORD", "test")
    assert redacted(text) == expected
