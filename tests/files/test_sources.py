"""Finding the files that a location names."""

import boto3
import pytest

from askahead.errors import Refusal
from askahead.files.sources import covers
from testkit.request_files import CLEAN, EXPECTED, read


@pytest.mark.parametrize(
    ("location", "file", "covered"),
    [
        ("logs", "logs/new/out.csv", True),
        ("logs/*.csv", "logs/out.csv", True),
        ("a [b]/**/*.csv", "a [b]/out.csv", True),
        ("logs/*.csv", "logs/out.parquet", False),
        ("logs", "logs.csv", False),
    ],
)
def test_which_files_a_location_covers(tmp_path, location, file, covered):
    assert covers(str(tmp_path / location), tmp_path / file) == covered


def test_a_pattern_picks_its_files(save, tmp_path):
    save(CLEAN, "requests-1.csv")
    save("user_id,timestamp,event\n", "events-1.csv")
    assert read(tmp_path / "requests-*.csv") == EXPECTED


@pytest.mark.parametrize("location", ["logs", "logs/", "logs/*.csv", "logs/r.csv"])
def test_s3_locations(bucket, location):
    s3 = boto3.client("s3")
    s3.put_object(Bucket=bucket, Key="logs/r.csv", Body=CLEAN.encode())
    s3.put_object(Bucket=bucket, Key="logs/_SUCCESS", Body=b"")
    s3.put_object(Bucket=bucket, Key="logs-old/r.csv", Body=b"not ours")
    assert read(f"s3://{bucket}/{location}") == EXPECTED


def test_missing_data_is_refused(bucket, tmp_path):
    for location in (tmp_path / "nothing.csv", f"s3://{bucket}/nothing"):
        with pytest.raises(Refusal, match=r"Found no data at .*nothing"):
            read(location)
    with pytest.raises(Refusal, match=r"no-such-bucket.*bucket exists"):
        read("s3://no-such-bucket/logs")
