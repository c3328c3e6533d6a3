"""How large a user's file may be, checked before the memory for it is taken."""

import gzip
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO
from xml.parsers import expat

from edgenoise.study.errors import InputError

LIMITS = {"bytes": 4 * 10**9, "nodes": 10**7, "columns": 100_000, "cells": 10**9}
TEXT_COLUMNS = 25_000  # each costs up to half a millisecond, however few rows it has
# A dense matrix of zeros packs far tighter than real text does, so small files get an allowance.
EXPANSION, EXPANSION_ALLOWANCE = 100, 250 * 10**6
PADDING_ALLOWANCE = 10**7  # cells

_MAT_HEADER_BYTES, _MAT_PLAIN, _MAT_COMPRESSED = 128, 14, 15
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,9})"[^<>]*(?<!/)>')


def check_count(count: int, unit: str, origin: str) -> None:
    """`unit` is a key of `LIMITS`."""
    if count > LIMITS[unit]:
        raise InputError(
            f"{origin} has {count:,} {unit}, and the limit is {LIMITS[unit]:,}. "
            "Check that it is the right file, or use a part of it."
        )


def check_line_width(cells: int, origin: str) -> None:
    if cells > TEXT_COLUMNS:
        raise InputError(
            f"{origin} has {cells:,} columns, and the limit for text is {TEXT_COLUMNS:,}. "
            "Check its line ends, or save it as Parquet or .npy."
        )


def check_file_size(path: Path) -> None:
    """As stored, and as it unpacks if it is packed, as most workbooks, .npz and .mat are."""
    size = path.stat().st_size
    check_count(size, "bytes", path.name)
    if (suffix := path.suffix.lower()) in (".gz", ".mat"):
        unpacked = 0
        for block in _gzip_blocks(path) if suffix == ".gz" else _mat_blocks(path):
            check_expansion(path, unpacked := unpacked + len(block))
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_expansion(path, sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    _check_sheet(archive.read(name), path.name)
                elif name == "content.xml":
                    with archive.open(name) as xml:
                        _OdsExtent(archive.getinfo(name).file_size, path.name).check(xml)
    elif suffix == ".xls":  # its sheets are small enough to open, though not to convert
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                row, column = book.get_sheet_by_name(name).end or (0, 0)
                check_padding((row + 1) * (column + 1), size, path.name)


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
    if cells > max(4 * size, PADDING_ALLOWANCE):
        raise InputError(
            f"{origin} spans {cells:,} cells, nearly all empty. Remove what lies outside its table."
        )


def _gzip_blocks(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as file:
        yield from iter(partial(file.read, 2**24), b"")


def _mat_blocks(path: Path) -> Iterator[bytes]:
    """What its compressed variables unpack to. Each follows a tag with its kind and length."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_MAT_HEADER_BYTES)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            end, stream = file.tell() + length, zlib.decompressobj()
            while kind == _MAT_COMPRESSED and (packed := file.read(min(end - file.tell(), 2**14))):
                yield stream.decompress(packed)
            if kind not in (_MAT_PLAIN, _MAT_COMPRESSED):  # no variable: another version
                return
            file.seek(end)


class _OdsExtent:
    """In OpenDocument one cell or row stands for any number of equal ones, filled or empty."""

    def __init__(self, size: int, origin: str) -> None:
        self._size, self._origin = size, origin
        self._rows = self._columns = self._width = 0

    def check(self, xml: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._rows = self._width = 0
        elif tag == "table:table-row":
            self._rows += int(attributes.get("table:number-rows-repeated", 1))
            self._columns = 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._columns += int(attributes.get("table:number-columns-repeated", 1))
            if any("value" in name or "formula" in name for name in attributes):
                self._width = max(self._width, self._columns)
                check_padding(self._rows * self._width, self._size, self._origin)


def _check_sheet(xml: bytes, origin: str) -> None:
    """The declared dimension may count cells that are only formatted, so find the filled ones."""
    last_row, columns = 0, {b"A"}
    for cell in _FILLED_CELL.finditer(xml):
        last_row = max(last_row, int(cell[2]))
        columns.add(cell[1])
    last = max(columns, key=lambda letters: (len(letters), letters))
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last)))
    check_padding(last_row * width, len(xml), origin)
