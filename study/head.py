"""What a submitted job runs on the cluster's head: `run OUT`, or `pack FOLDER`."""

import base64
import io
import os
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

from edgenoise.study.cli import guarded
from edgenoise.study.config.loading import read_request
from edgenoise.study.execution.ray.submission import PARCEL_MARK, STAGED

STUDIES = Path("~/edgenoise-studies")


def run(out: str, staged: Path) -> None:
    from edgenoise.study.launch import launch

    launch(replace(read_request(staged), is_staged=True), out, "auto", progress=True)


def print_packed(folder: str) -> None:
    """A job's log is all that the job server hands back. The client has the data already."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for path in Path(folder).iterdir():
            if path.name != "data" and not path.name.startswith("."):
                archive.add(path, path.name, filter=lambda entry: None if entry.issym() else entry)
    print(PARCEL_MARK + base64.b64encode(content.getvalue()).decode())


if __name__ == "__main__":
    verb, target = sys.argv[1:]
    uploaded = Path(STAGED).absolute()
    STUDIES.expanduser().mkdir(exist_ok=True)
    os.chdir(STUDIES.expanduser())
    raise SystemExit(
        guarded(lambda: run(target, uploaded) if verb == "run" else print_packed(target))
    )
