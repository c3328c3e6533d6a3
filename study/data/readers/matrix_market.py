"""Matrix Market files. SciPy parses them, once their header is known to be sound."""

import io
import re
from pathlib import Path
from typing import Any

from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.sources import read_text
from edgenoise.study.errors import InputError

_BANNER = re.compile(r"\s*%+ *matrixmarket[ \t]+(.*)", re.IGNORECASE)
_FIRST_ROW = re.compile(r"^[ \t]*[^%\s].*", re.MULTILINE)


def read_matrix_market(path: Path) -> Any:
    """A sparse matrix, or a dense one from the `array` layout."""
    import scipy.io

    text = read_text(path)
    if not (banner := _BANNER.match(text)) or not (line := _FIRST_ROW.search(text)):
        raise InputError(
            f"{path.name} lacks Matrix Market's first line, `%%MatrixMarket matrix coordinate …`, "
            "or its size. If it is an edge list, rename it to .txt."
        )
    layout, entries = banner[1].lower(), text[line.end() :].strip()
    sizes = [int(word) if word.isdecimal() else -1 for word in line[0].split()]
    is_sparse, listed = "coordinate" in layout, entries.count("\n") + bool(entries)
    if is_sparse and sizes[1:] == [listed]:  # some collections give a square matrix's side once
        sizes.insert(0, sizes[0])
    if len(sizes) != (3 if is_sparse else 2) or min(sizes) < 0:
        raise InputError(
            f"{path.name}: its size, {line[0][:50]!r}, should count the rows, the columns "
            "and, in the coordinate layout, the entries. Correct that line."
        )
    check_count(max(sizes[:2]), "nodes", path.name)
    # A symmetric array lists one triangle, and each entry takes a character at least.
    declared, room = (sizes[2], listed) if is_sparse else (sizes[0] * sizes[1], 4 * len(entries))
    if declared > room:
        raise InputError(
            f"{path.name} declares {declared:,} entries, and has {listed:,} lines of them. "
            "Check that the file is whole."
        )
    header = f"%%MatrixMarket {layout}\n{' '.join(map(str, sizes))}\n"
    return scipy.io.mmread(io.BytesIO(f"{header}{entries}\n".encode()))
