"""A staged study's way to the head, in pieces that each fit in one job's files."""

import shutil
import tarfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

PIECE_BYTES = 90 << 20  # the job server takes requests of up to 100 MiB
ABANDONED_SECONDS = 24 * 3600
_SUFFIX = ".piece"


def pieces_of(staged: Path) -> Iterator[tuple[Path, bool]]:
    """A folder with each piece, until the next is asked for, and whether it is the last."""
    with TemporaryFile(dir=staged.parent) as whole:
        with tarfile.open(fileobj=whole, mode="w") as archive:
            archive.add(staged, ".")
        size = whole.tell()
        whole.seek(0)
        for start in range(0, size, PIECE_BYTES):
            with TemporaryDirectory(dir=staged.parent) as folder:
                Path(folder, f"{start:015}{_SUFFIX}").write_bytes(whole.read(PIECE_BYTES))
                yield Path(folder), start + PIECE_BYTES >= size


def keep_piece(job_files: Path, upload: Path) -> None:
    """`upload` is the head's folder for the pieces of one submission."""
    for other in upload.parent.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(other)
    upload.mkdir(parents=True, exist_ok=True)
    for piece in job_files.glob(f"*{_SUFFIX}"):
        shutil.copy(piece, upload)


def join_pieces(upload: Path, staged: Path) -> None:
    with TemporaryFile(dir=upload.parent) as whole:
        for piece in sorted(upload.iterdir()):
            whole.write(piece.read_bytes())
        shutil.rmtree(upload)
        whole.seek(0)
        with tarfile.open(fileobj=whole) as archive:
            archive.extractall(staged, filter="data")
