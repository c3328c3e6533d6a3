"""A result folder's copy on S3. The folder on disk is the one that is worked on."""

import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from edgenoise.study.errors import InputError
from edgenoise.study.execution.lease import LEASE_FILE, Lease
from edgenoise.study.files import replace_file, replacing
from edgenoise.study.results.events import LAUNCH_START, LEDGER_FILE

SCHEME = "s3://"
PERIOD_SECONDS = 20
_SNAPSHOT = ".snapshot-"


def local_folder(url: str) -> Path:
    bucket, _, prefix = url.removeprefix(SCHEME).strip("/").partition("/")
    if not prefix or ".." in PurePosixPath(url).parts:
        raise InputError(f"--out {url} needs a bucket and a folder, as in s3://bucket/study.")
    return Path("results", bucket, prefix)


class Mirror:
    def __init__(self, url: str) -> None:
        try:
            import boto3
        except ImportError:
            raise InputError(
                "an S3 --out needs boto3. Install edgenoise's cluster extra."
            ) from None
        self.url, self.folder = url, local_folder(url)
        _, self._bucket, *parts = self.folder.parts
        self._prefix = "/".join(parts) + "/"
        self._s3 = boto3.client("s3")
        self._lease = Lease(self._s3, self._bucket, self._prefix, self.folder)
        self._sent: dict[str, tuple[int, int] | None] = {}  # each file's size and time of change
        self._uploader = ThreadPoolExecutor(1)
        self._upload: Future[None] | None = None
        self._started_at = time.monotonic()

    @contextmanager
    def held(self) -> Iterator[None]:
        """For this launch alone to write. It also shows that the bucket can be written."""
        with ExitStack() as stack:
            with self._explained(InputError):
                stack.enter_context(self._lease.held())
            yield

    def restore(self) -> None:
        """Take over what the bucket has and the disk lacks."""
        with self._explained(InputError):
            pages = self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            )
            keys = (item["Key"] for page in pages for item in page.get("Contents", ()))
            names = [key.removeprefix(self._prefix) for key in keys if not key.endswith("/")]
            names = [name for name in names if name != LEASE_FILE]
            ours = self.folder / LEDGER_FILE
            if LEDGER_FILE not in names:
                if names and not ours.exists():
                    raise InputError(f"{self.url} holds other files. Give --out a new folder.")
                return
            theirs = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + LEDGER_FILE)[
                "Body"
            ].read()
            if not theirs.startswith(LAUNCH_START):
                raise InputError(f"{self.url} holds other files. Give --out a new folder.")
            self._sent = dict.fromkeys(names)
            if is_ahead(theirs, ours, self.url):
                for name in names:
                    if name != LEDGER_FILE and not {"..", "/"} & set(PurePosixPath(name).parts):
                        with replacing(self.folder / name) as file:
                            self._s3.download_fileobj(self._bucket, self._prefix + name, file)
                replace_file(ours, theirs)

    def push_if_due(self) -> None:
        """In the background. One that fails is made up for by the next."""
        self._lease.check()
        is_idle = self._upload is None or self._upload.done()
        if is_idle and time.monotonic() - self._started_at >= PERIOD_SECONDS:
            self._started_at = time.monotonic()
            self._upload = self._uploader.submit(self._send, self._snapshot())

    def push(self) -> None:
        with self._explained(OSError):
            self._uploader.submit(self._send, self._snapshot()).result()
        for abandoned in self.folder.glob(f"{_SNAPSHOT}*"):
            shutil.rmtree(abandoned)

    def _snapshot(self) -> Path:
        """Links to the files of this moment, so that what is sent has all that its ledger names."""
        snapshot = Path(mkdtemp(prefix=_SNAPSHOT, dir=self.folder))
        for path in _files_in(self.folder):
            if path.name != LEDGER_FILE:
                link = snapshot / path.relative_to(self.folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # W&B's process removes files as it goes
                    os.link(path, link)
        shutil.copy2(self.folder / LEDGER_FILE, snapshot)
        return snapshot

    def _send(self, snapshot: Path) -> None:
        try:
            self._lease.renew()
            files = {path.relative_to(snapshot).as_posix(): path for path in _files_in(snapshot)}
            for name in sorted(files, key=lambda name: name == LEDGER_FILE):
                status = files[name].stat()
                if self._sent.get(name) != (version := (status.st_size, status.st_mtime_ns)):
                    self._lease.check()
                    self._s3.upload_file(str(files[name]), self._bucket, self._prefix + name)
                    self._sent[name] = version
            for name in self._sent.keys() - files.keys():
                if name.startswith(("checkpoints/", "wandb/")):
                    self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + name)
                del self._sent[name]
        finally:
            shutil.rmtree(snapshot)

    @contextmanager
    def _explained(self, kind: type[Exception]) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise kind(
                f"cannot write to {self.url}: {error}. Check the bucket and the AWS credentials, "
                "and run the command again."
            ) from None


def is_ahead(theirs: bytes, ledger: Path, origin: str) -> bool:
    """Whether another copy's ledger continues the one on disk. If they differ, that is an error."""
    ours = ledger.read_bytes() if ledger.exists() else b""
    ours = ours[: ours.rfind(b"\n") + 1]
    if not (theirs.startswith(ours) or ours.startswith(theirs[: theirs.rfind(b"\n") + 1])):
        raise InputError(
            f"{ledger.parent} and {origin} hold different runs. Move the folder away, and run the "
            "command again."
        )
    return len(theirs) > len(ours)


def _files_in(folder: Path) -> Iterator[Path]:
    """Without hidden files, and without links: W&B makes some to logs outside the folder."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (path for path in paths if not path.is_symlink())
