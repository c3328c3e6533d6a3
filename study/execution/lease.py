"""A lock on an S3 prefix, made of conditional writes. It lapses unless it is renewed."""

import json
import platform
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from edgenoise.study.errors import InputError, StudyFailedError
from edgenoise.study.files import replace_file

LEASE_FILE = ".lease"
RENEW_SECONDS, LAPSE_SECONDS = 20, 120
_LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Lease:
    def __init__(self, s3: Any, bucket: str, prefix: str, folder: Path) -> None:
        """`folder` is the local copy, which the caller has locked."""
        self._s3, self._url = s3, f"s3://{bucket}/{prefix.rstrip('/')}"
        self._object = {"Bucket": bucket, "Key": prefix + LEASE_FILE}
        self._last_held = folder / LEASE_FILE
        self._ours = json.dumps({"host": platform.node(), "id": secrets.token_hex(8)}).encode()
        self._writing, self._is_lost = Lock(), False

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()
        ended = Event()
        renewer = Thread(target=self._renew_until, args=(ended,), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            ended.set()
            renewer.join()
            with suppress(Exception):  # it lapses anyway
                self.renew()
                self._s3.delete_object(**self._object)

    def renew(self) -> None:
        """Before each upload too, so that a launch that slept past its lease sends nothing."""
        with self._writing:
            holder, version, _ = self._read()
            self._is_lost |= holder != self._ours or not self._write(version)
        self.check()

    def check(self) -> None:
        if self._is_lost:
            raise StudyFailedError(
                f"another launch has taken over {self._url}, so this one has stopped."
            )

    def _acquire(self) -> None:
        """A lease that was taken from this folder on this machine is a killed launch's."""
        holder, version, age = self._read()
        if holder and age < LAPSE_SECONDS:
            host = json.loads(holder)["host"]
            was_ours = self._last_held.exists() and self._last_held.read_bytes() == holder
            if not was_ours or host != platform.node():
                raise self._refusal(f"a launch on {host}")
        replace_file(self._last_held, self._ours)
        if not self._write(version):
            raise self._refusal("another launch")

    def _refusal(self, who: str) -> InputError:
        return InputError(
            f"{who} is writing to {self._url}. Wait for it, or stop it. If it was killed, its "
            f"lock lapses within {LAPSE_SECONDS} seconds."
        )

    def _renew_until(self, ended: Event) -> None:
        while not ended.wait(RENEW_SECONDS) and not self._is_lost:
            with suppress(Exception):  # the next makes up for it, and `check` tells of a loss
                self.renew()

    def _read(self) -> tuple[bytes | None, str | None, float]:
        """Its content, its ETag, and its age by the server's clock if that is given."""
        try:
            found = self._s3.get_object(**self._object)
        except self._s3.exceptions.NoSuchKey:
            return None, None, 0
        date = found["ResponseMetadata"]["HTTPHeaders"].get("date")
        now = parsedate_to_datetime(date) if date else datetime.now(UTC)
        return found["Body"].read(), found["ETag"], (now - found["LastModified"]).total_seconds()

    def _write(self, version: str | None) -> bool:
        """Unless someone else has written since `version` was read."""
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            self._s3.put_object(**self._object, Body=self._ours, **condition)
        except self._s3.exceptions.ClientError as error:
            if error.response["Error"]["Code"] not in _LOST_RACE:
                raise
            return self._read()[0] == self._ours  # boto3 repeats a write whose answer was lost
        return True
