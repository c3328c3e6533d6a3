"""How large a user's file may be, checked before the memory for it is taken."""

import gzip
import re
import zipfile
from functools import partial
from pathlib import Path

from edgenoise.study.errors import InputError

LIMITS = {"bytes": 4 * 10**9, "nodes": 10**7, "columns": 100_000, "cells": 10**9}
# A dense matrix of zeros packs far tighter than real text does, so small files get an allowance.
EXPANSION, EXPANSION_ALLOWANCE = 100, 250 * 10**6

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,9})"[^<>]*(?<!/)>')


def check_count(count: int, unit: str, origin: str) -> None:
    """`unit` is a key of `LIMITS`."""
    if count > LIMITS[unit]:
        raise InputError(
            f"{origin} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. "
            "Check that it is the right file, or use a part of it."
        )


def check_file_size(path: Path) -> None:
    """As stored, and as it unpacks if it is gzip or a zip archive, as workbooks and .npz are."""
    size = path.stat().st_size
    check_count(size, "bytes", path.name)
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            unpacked = 0
            for block in iter(partial(file.read, 2**24), b""):
                check_expansion(path, unpacked := unpacked + len(block))
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_expansion(path, sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    _check_sheet(archive.read(name), path.name)


def check_expansion(path: Path, unpacked: int) -> None:
    allowed = min(max(EXPANSION * path.stat().st_size, EXPANSION_ALLOWANCE), LIMITS["bytes"])
    if unpacked > allowed:
        raise InputError(
            f"{path.name} unpacks to more than {allowed // 10**6:,} MB, the limit for a file of "
            "its size. If it is the right file, save it without compression."
        )


def check_padding(cells: int, size: int, origin: str) -> None:
    """One stray cell, far to the right or below, pads a table of `size` bytes with empty ones."""
    check_count(cells, "cells", origin)
    if cells > max(4 * size, 10**7):
        raise InputError(
            f"{origin} spans {cells:,} cells, nearly all empty. Remove what lies outside its table."
        )


def _check_sheet(xml: bytes, origin: str) -> None:
    """The declared dimension may count cells that are only formatted, so find the filled ones."""
    last_row, columns = 0, {b"A"}
    for cell in _FILLED_CELL.finditer(xml):
        last_row = max(last_row, int(cell[2]))
        columns.add(cell[1])
    last = max(columns, key=lambda letters: (len(letters), letters))
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last)))
    check_padding(last_row * width, len(xml), origin)
