"""Input past a limit is refused before its memory is taken."""

import gzip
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
        ("g.csv", WIDE, "200,000 columns, and the limit is 100,000"),
        ("g.csv", "1,2\n" * 300 + WIDE, "line 301, has 200,000 columns"),
        ("g.csv", "1,2\n" * 9 + WIDE[-100_000:], "a row of 50,000 cells among rows of 2"),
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
