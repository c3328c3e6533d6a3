"""Input past a limit is refused before its memory is taken."""

import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from edgenoise.study import InputError
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links
from edgenoise.study.data.readers import size_limits

BANNER = "%%MatrixMarket matrix coordinate pattern general\n"
WIDE = ",".join(["1"] * 200_000) + "\n"


def load(name):
    return load_links(Data(edges=name), {})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.mtx", BANNER + "10000001 10000001 1\n1 2\n", "10,000,001 nodes, and the limit"),
        ("g.mtx", BANNER + "5 5 9000000\n1 2\n", "declares 9,000,000 entries, and has 1 lines"),
        ("g.mtx", "%%MatrixMarket matrix array real general\n3000 3000\n1\n", "declares 9,000,000"),
        ("g.net", "*Vertices 10000001\n*Edges\n1 2\n", "10,000,001 nodes"),
        ("g.csv", WIDE, "200,000 columns, and the limit for text is 25,000"),
        ("g.csv", WIDE[-50_002:], "25,001 columns"),
        ("g.csv", "1,2\n" * 300 + WIDE, "line 301, has 200,000 columns"),
        ("g.csv", "1,2\n" * 9 + WIDE[-40_000:], "a row of 20,000 cells among rows of 2"),
        ("g.csv", WIDE[-1000:] + "\n" * 30_000, "nearly all empty"),
        ("g.txt", "1 2 {}\n" + " {'a" * 100_001, "100,001 columns"),
        ("g.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_text_past_a_limit(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name)


def write_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2_000_000)


PACKED = {
    "g.csv.gz": lambda path: Path(path).write_bytes(gzip.compress(b"1,2\n" * 500_000)),
    "g.graphml.gz": lambda path: Path(path).write_bytes(gzip.compress(b" " * 2_000_000)),
    "g.npz": lambda path: np.savez_compressed(path, edges=np.zeros((200_000, 2))),
    "g.mat": lambda path: scipy.io.savemat(
        path, {"A": np.zeros((1100, 1100), "i1")}, do_compression=True
    ),
    "sparse.mat": lambda path: scipy.io.savemat(
        path, {"A": sparse.csc_array((5, 500_000))}, do_compression=True
    ),
    "struct.mat": lambda path: scipy.io.savemat(
        path, {"n": 1, "Problem": {"A": np.zeros((500, 500))}}, do_compression=True
    ),
    "g.parquet": lambda path: pd.DataFrame(np.zeros((200_000, 2), int)).to_parquet(path),
    "g.xlsx": write_workbook,
}


@pytest.mark.parametrize("name", PACKED)
def test_a_small_file_that_expands_hugely(name, monkeypatch):
    monkeypatch.setattr(size_limits, "EXPANSION_ALLOWANCE", 10**6)
    PACKED[name](name)
    with pytest.raises(InputError, match=f"{name} unpacks to more than 1 MB"):
        load(name)


def test_a_sparse_matrix_that_declares_a_huge_shape():
    sparse.save_npz("g.npz", sparse.coo_array(([1], ([0], [1])), shape=(10**7 + 1,) * 2))
    with pytest.raises(InputError, match="10,000,001 nodes"):
        load("g.npz")


def test_a_sheet_with_a_stray_cell_far_away():
    book = openpyxl.Workbook()
    for row in (["source", "target"], ["a", "b"]):
        book.active.append(row)
    book.active["ZZ20000"].number_format = "0.0"
    book.save("g.xlsx")
    assert load("g.xlsx").edge_count == 1
    book.active["ZZ20000"] = "x"
    book.save("g.xlsx")
    with pytest.raises(InputError, match="14,040,000 cells, nearly all empty"):
        load("g.xlsx")


def write_ods(path, *rows):
    """Each row is how often it repeats, and then each cell's text with how often that does."""

    def cell(text, times):
        value = f'office:value-type="string"><text:p>{text}</text:p>' if text else ">"
        return (
            f'<table:table-cell table:number-columns-repeated="{times}" {value}</table:table-cell>'
        )

    table = "".join(
        f'<table:table-row table:number-rows-repeated="{times}">'
        f"{''.join(cell(*each) for each in cells)}</table:table-row>"
        for times, *cells in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f'<document><table:table table:name="a">{table}</table:table></document>'
        )


def test_an_ods_sheet_with_a_stray_or_endlessly_repeated_cell():
    rows = [(1, ("source", 1), ("target", 1), ("", 16_382)), (1, ("a", 1), ("b", 1))]
    write_ods("g.ods", *rows, (1_048_574, ("", 16_384)))  # as LibreOffice ends a sheet
    assert load("g.ods").edge_count == 1
    for end in ([(19_997, ("", 1)), (1, ("", 999), ("x", 1))], [(19_998, ("x", 1000))]):
        write_ods("g.ods", *rows, *end)
        with pytest.raises(InputError, match="20,000,000 cells"):
            load("g.ods")


def write_xls(path, numbers):
    """BIFF8 records, as the one stream of a compound file with sectors of 512 bytes."""

    def record(kind, content=b""):
        return struct.pack("<HH", kind, len(content)) + content

    def part(kind, content):
        return record(0x809, struct.pack("<HH12x", 0x600, kind)) + content + record(0xA)

    def entry(name, kind, child, start, size):
        title = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBx3i36xiQ", title, len(title), kind, -1, -1, child, start, size)

    cells = b"".join(record(0x203, struct.pack("<HH2xd", *at, n)) for at, n in numbers.items())
    stream = part(5, record(0x85, struct.pack("<I2xBxc", 37, 1, b"a"))) + part(0x10, cells)
    layout = struct.pack("<5H10x8i", 0x3E, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16) + layout + bytes(4)
    chains = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    names = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff"), chains.ljust(512, b"\xff"), names.ljust(512, b"\0")
    Path(path).write_bytes(b"".join(sectors) + stream.ljust(4096, b"\0"))


def test_an_xls_sheet_with_a_stray_cell_far_away(monkeypatch):
    monkeypatch.setattr(size_limits, "PADDING_ALLOWANCE", 10**5)
    edges = {(row, end): 1 + row + end for row in range(3) for end in range(2)}
    write_xls("g.xls", edges)
    assert load("g.xls").edge_count == 3
    write_xls("g.xls", edges | {(999, 199): 1})
    with pytest.raises(InputError, match="200,000 cells, nearly all empty"):
        load("g.xls")
