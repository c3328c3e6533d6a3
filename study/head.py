"""What a job runs on the cluster's head: `keep UPLOAD`, `run UPLOAD OUT`, or `pack FOLDER`."""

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
from edgenoise.study.execution.ray.uploads import join_pieces, keep_piece
from edgenoise.study.streams import spell_out_what_streams_lack

STUDIES, UPLOADS = Path("~/edgenoise-studies"), Path(".uploads")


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


def main(verb: str, target: str, out: str = "") -> None:
    job_files = Path.cwd()
    STUDIES.expanduser().mkdir(exist_ok=True)
    os.chdir(STUDIES.expanduser())
    if verb == "pack":
        print_packed(target)
        return
    keep_piece(job_files, UPLOADS / target)
    if verb == "run":
        join_pieces(UPLOADS / target, job_files / STAGED)
        run(out, job_files / STAGED)


if __name__ == "__main__":
    spell_out_what_streams_lack()
    raise SystemExit(guarded(lambda: main(*sys.argv[1:])))
