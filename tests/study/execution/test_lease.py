"""The lock on an S3 prefix, against moto."""

from pathlib import Path

import pytest

from edgenoise import study
from edgenoise.study import InputError, StudyFailedError
from edgenoise.study.execution import lease
from edgenoise.study.execution.mirror import Mirror
from support import QUICK

boto3, moto = pytest.importorskip("boto3"), pytest.importorskip("moto")
URL = "s3://lab/study"


@pytest.fixture
def s3(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    with moto.mock_aws():
        client = boto3.client("s3")
        client.create_bucket(Bucket="lab")
        yield client


def lease_from(s3, folder):
    return lease.Lease(s3, "lab", "study/", Path(folder))


def keys(s3):
    return [each["Key"] for each in s3.list_objects_v2(Bucket="lab").get("Contents", ())]


def test_a_second_launch_is_refused_until_the_first_has_ended(s3):
    with lease_from(s3, "elsewhere").held():
        with pytest.raises(InputError, match=f"a launch on .+ is writing to {URL}"):
            study.run(QUICK, out=URL)
        assert keys(s3) == ["study/.lease"]
    study.run(QUICK, out=URL)
    assert "study/ledger.jsonl" in keys(s3)
    assert "study/.lease" not in keys(s3)


def test_of_two_launches_that_both_found_it_free_one_is_refused(s3, monkeypatch):
    first, second = lease_from(s3, "a"), lease_from(s3, "b")
    write = second._write
    monkeypatch.setattr(second, "_write", lambda version: first._acquire() or write(version))
    with pytest.raises(InputError, match="another launch is writing"):
        second._acquire()
    first.renew()


def test_a_killed_launch_is_resumed_at_once_from_its_own_folder(s3):
    lease_from(s3, "results/lab/study")._acquire()
    assert set(study.run(QUICK, out=URL).trials.status) == {"complete"}


def test_a_launch_whose_lease_lapsed_and_was_taken_sends_nothing(s3, monkeypatch):
    sleeper = Mirror(URL)
    with sleeper.held():
        (sleeper.folder / "ledger.jsonl").write_text("stale")
        monkeypatch.setattr(lease, "LAPSE_SECONDS", -1)
        lease_from(s3, "elsewhere")._acquire()
        for send in (sleeper.push, sleeper.push_if_due):
            with pytest.raises(StudyFailedError, match="another launch has taken over"):
                send()
    assert keys(s3) == ["study/.lease"]
