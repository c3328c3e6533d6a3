"""Handing a study to a cluster's job server, following it, and fetching its folder.

The job carries the parsed data and no environment: a job's environment shows in its listing.
"""

import base64
import io
import logging
import secrets
import shlex
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgenoise.study.errors import InputError, StudyFailedError
from edgenoise.study.execution.mirror import is_ahead, local_folder
from edgenoise.study.execution.ray.uploads import pieces_of
from edgenoise.study.files import replace_file
from edgenoise.study.results.events import LEDGER_FILE
from edgenoise.study.results.folder import ResultFolder, locked
from edgenoise.study.results.identity import RESULTS, folder_name
from edgenoise.study.search.plan import Plan
from edgenoise.study.search.recording import record_launch, store_inputs

POLL_SECONDS = 1.0
STAGED = "staged"
PARCEL_MARK = "parcel:"
FETCHED_FILE = ".fetched"  # holds the length of the ledger that was last fetched


def check_can_receive(out: Path) -> None:
    """The cluster keeps its own ledger, which cannot be merged with work that was done here."""
    ledger, fetched = out / LEDGER_FILE, out / FETCHED_FILE
    length = ledger.stat().st_size if ledger.exists() else 0
    if length and (not fetched.exists() or fetched.read_bytes() != b"%d" % length):
        raise InputError(f"{out} holds a run on this machine. Give the cluster's another --out.")


class Submission:
    def __init__(
        self, plan: Plan, address: str, s3_url: str | None, say: Callable[[str], None]
    ) -> None:
        if plan.encoders:
            raise InputError(
                "your own encoder cannot be sent to a job server. Run the script on the cluster's "
                "head, with address='auto'."
            )
        self._plan, self._address, self._say = plan, address, say
        self._s3_url = s3_url
        # Where the head keeps it. The same study finds it again from any client.
        self._name = folder_name(plan.study.name, plan.identity)
        self._folder = (local_folder(s3_url) if s3_url else RESULTS / self._name).as_posix()
        with self._explained():
            from ray.job_submission import JobSubmissionClient

            self._client = JobSubmissionClient(address)

    def start(self) -> str:
        """The id of the job that runs this study: the one under way, or else a new one."""
        search = self._plan.study.search
        asked = f"{self._name} {search.trials} {search.confirm}"
        label = {"edgenoise": self._folder, "study": asked}
        with self._explained():
            if (job := self._under_way(label)) is None:
                job = self._send(label)
        self._say(f"Job {job} goes on without this command. Run it again to follow and fetch.")
        self._say(f"To stop the job: ray job stop --address {self._address} {job}")
        return job

    def finish(self, job: str, out: Path) -> ResultFolder:
        """Follow the job to its end, and bring its folder to `out`."""
        with self._explained():
            status, log = self._wait(job, self._say)
            _, parcel = self._wait(self._submit(["pack", self._folder]), None)
        if PARCEL_MARK in parcel:
            self._unpack(parcel.rpartition(PARCEL_MARK)[2].split()[0], out)
        if status == "STOPPED":
            raise StudyFailedError("the job was stopped. Run the command again to resume it.")
        if status != "SUCCEEDED" or PARCEL_MARK not in parcel:
            cause = _last_line(log if status != "SUCCEEDED" else parcel)
            raise StudyFailedError(f"the job failed: {cause}")
        return ResultFolder(out)

    def _send(self, label: dict[str, str]) -> str:
        """Each piece but the last has a job of its own, which only keeps it on the head."""
        upload = secrets.token_hex(8)
        with TemporaryDirectory(prefix="edgenoise-") as scratch:
            record_launch(self._plan, staged := ResultFolder(Path(scratch, STAGED)))
            for number, (piece, is_last) in enumerate(pieces_of(staged.path), 1):
                files = {"working_dir": str(piece)}
                if is_last:
                    arguments = ["run", upload, self._s3_url or self._folder]
                    job = self._submit(arguments, runtime_env=files, metadata=label)
                    continue
                self._say(f"Sending part {number} of the data.")
                status, log = self._wait(self._submit(["keep", upload], runtime_env=files), None)
                if status != "SUCCEEDED":
                    raise InputError(f"the data did not reach the head: {_last_line(log)}")
        return job

    def _under_way(self, label: dict[str, str]) -> str | None:
        for job in self._client.list_jobs():
            is_ours = (job.metadata or {}).get("edgenoise") == self._folder
            if is_ours and not job.status.is_terminal():
                if job.metadata != label:
                    raise InputError(
                        f"job {job.submission_id} runs this folder with other settings. "
                        "Stop it, or wait."
                    )
                return str(job.submission_id)
        return None

    def _submit(self, arguments: list[str], **options: Any) -> str:
        command = ["python", "-P", "-m", "edgenoise.study.head", *arguments]
        before = logging.root.manager.disable
        logging.disable(logging.WARNING)  # Ray would advise leaving each large piece out
        try:
            return str(self._client.submit_job(entrypoint=shlex.join(command), **options))
        finally:
            logging.disable(before)

    def _wait(self, job: str, say: Callable[[str], None] | None) -> tuple[str, str]:
        shown = 0
        while True:
            status = self._client.get_job_status(job)
            log = self._client.get_job_logs(job) if say or status.is_terminal() else ""
            if say and (end := log.rfind("\n")) > shown:
                say(log[shown:end].strip("\n"))
                shown = end
            if status.is_terminal():
                return str(status), log
            time.sleep(POLL_SECONDS)

    def _unpack(self, parcel: str, out: Path) -> None:
        """The ledger goes last, so that it names nothing that has not arrived."""
        content = io.BytesIO(base64.b64decode(parcel))
        with locked(out) as folder, tarfile.open(fileobj=content) as archive:
            ledger = archive.extractfile(LEDGER_FILE)
            assert ledger is not None
            if is_ahead(theirs := ledger.read(), folder.ledger.path, self._address):
                store_inputs(self._plan, folder)
                others = (member for member in archive if member.name != LEDGER_FILE)
                archive.extractall(out, list(others), filter="data")
                replace_file(folder.ledger.path, theirs)
                replace_file(out / FETCHED_FILE, str(len(theirs)).encode())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"{self._address} refused the token. Use the machine that ran `ray up`, or set "
                "RAY_AUTH_TOKEN."
            ) from None
        except OSError as error:
            raise InputError(
                f"no job server answers at {self._address} ({type(error).__name__}). Start "
                "`ray dashboard cluster.yaml < /dev/null &`, and run the command again. A running "
                "study goes on."
            ) from None
        except RuntimeError as error:  # such as a missing extra
            raise InputError(f"{self._address}: {str(error).strip().splitlines()[-1]}") from None


def _last_line(log: str) -> str:
    return log.strip().rpartition("\n")[2].removeprefix("edgenoise: ")
