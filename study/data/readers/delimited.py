"""Delimited text as people save it, read into a table of text cells.

This finds the separator and drops comments and empty rows. What a title or a header looks like
depends on what the table holds, so that is left to the caller.
"""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from edgenoise.study.data.readers.size_limits import check_line_width, check_padding
from edgenoise.study.data.readers.sources import read_text
from edgenoise.study.data.readers.values import end_to_end
from edgenoise.study.errors import InputError

SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 1_000_000
SPACES = " "
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # a tie goes to the one least likely inside a cell

_COMMENT = re.compile(r"^[ \t]*[#%](?:[ \t#%].*)?$", re.MULTILINE)
_DECORATION = re.compile(r"^(?:// .*|```.*|[ |+:]*---[- |+:]*)$", re.MULTILINE)
_NETWORKX_ATTRIBUTES = re.compile(r"^([^{\n]*[ ,\t])(\{(?:'.*)?\})$", re.MULTILINE)
_NETWORKX_WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,)}]+)")
_ONLY_NUMBERS = re.compile(r"\s*-?\d[\d.eE+-]*(\s+-?\d[\d.eE+-]*)+\s*")
_FILLED_LINE = re.compile(r'^.*[^\s,;|"].*$', re.MULTILINE)
_SPACED_WITH_DECIMAL_COMMA = re.compile(
    r"\s*[^\s,;|]+\s+[^\s,;|]+(\s+-?\d+(,\d+)?([eE][-+]?\d+)?)+\s*"
)


class Delimited(NamedTuple):
    cells: pd.DataFrame  # without surrounding spaces, "" where empty, and indexed by line
    separator: str
    comments: list[str]  # the lines above the table
    notes: tuple[str, ...]


def read_delimited(path: Path) -> Delimited:
    text = read_text(path)
    start = text[:SAMPLE_CHARACTERS]
    if "#" in text or "%" in text:
        text = _COMMENT.sub("", text)
    if _DECORATION.search(start):
        text = _DECORATION.sub("", text)
    if "{" in start and _NETWORKX_ATTRIBUTES.search(start):
        text = _NETWORKX_ATTRIBUTES.sub(_only_the_weight, text)
    lines = enumerate(itertools.islice(_FILLED_LINE.finditer(text), SAMPLE_LINES))
    sample = [line[0] for number, line in lines if number < 8 or line.end() < SAMPLE_CHARACTERS]
    if not sample:
        raise InputError(f"{path.name} holds no data. Check that it is the right file.")
    separator = _separator(sample)
    width, height = _width(sample, separator, path.name), text.count("\n") + (text[-1] != "\n")
    check_padding(width * height, len(text), path.name)
    try:
        with warnings.catch_warnings(action="ignore"):  # about empty cells that end the first row
            cells = pd.read_csv(
                io.StringIO(text),
                sep=r"\s+" if separator == SPACES else separator,
                names=range(width + 1),  # the spare column shows a row that is too long
                index_col=False,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw (\d+)", str(error)):
            check_line_width(int(long[2]), f"{path.name}, line {long[1]},")
            raise too_many_cells(path.name, int(long[1])) from None
        _check_quotes(text, separator, path.name)
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path.name}: {cause}. Check its separators and quotes.") from None
    notes = []
    if '"' in text and len(cells) < height:
        _check_quotes(text, separator, path.name)
        notes.append(f"lines that continue a quoted cell: {height - len(cells):,}")
    if (cells := tidy(cells)).empty:
        raise InputError(f"{path.name} holds no data. Check that it is the right file.")
    if _lacks_corner(cells, sample, separator):
        cells.iloc[0] = ["", *cells.iloc[0, :-1]]
    comments = itertools.takewhile(_COMMENT.fullmatch, filter(str.strip, start.split("\n")))
    return Delimited(cells, separator, list(comments), tuple(notes))


def too_many_cells(origin: str, line: int) -> InputError:
    return InputError(
        f"{origin}, line {line}: more cells than in the other rows. Put quotes around cells that "
        "hold the separator. If each row lists a node's neighbours, name the file .adjlist."
    )


def _only_the_weight(attributes: re.Match[str]) -> str:
    """Of the dict with which NetworkX ends a line."""
    weight = _NETWORKX_WEIGHT.search(attributes[2])
    return attributes[1] + weight[1] if weight else attributes[1][:-1]


def _width(sample: list[str], separator: str, origin: str) -> int:
    widths = [len(_split(line, separator)) for line in sample]
    check_line_width(max(widths), origin)
    if max(widths) > max(1000, 100 * np.median(widths)):
        raise InputError(
            f"{origin} has a row of {max(widths):,} cells among rows of {np.median(widths):,.0f}. "
            "Remove it. If each row lists a node's neighbours, name the file .adjlist."
        )
    return max(widths)


def _check_quotes(text: str, separator: str, origin: str) -> None:
    """A quote without a partner swallows the lines up to the next quote, or to the end."""
    border = r"\s" if separator == SPACES else re.escape(separator) + r"\n"
    for cell in re.finditer(
        rf'(?<![^{border}]) *+"((?:[^"]++|"")*+)("(?= *(?:[{border}]|\Z)))?', text
    ):
        if "\n" in cell[1] and not cell[2]:
            line = text.count("\n", 0, cell.start(1)) + 1
            raise InputError(
                f"{origin}, line {line}: a quote opens a cell and none closes it. "
                "Check its separators and quotes."
            )


def tidy(cells: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from 1, strip the cells, and drop the rows and columns that are empty."""
    flat = pc.utf8_trim_whitespace(end_to_end(cells).fill_null(""))
    filled = pc.binary_length(flat).to_numpy().reshape(cells.shape[::-1]) > 0
    rows, used = filled.any(0), filled.any(1)
    flat, height = flat.filter(np.outer(used, rows).ravel()), rows.sum()
    text = pd.Series(flat, dtype="str").array
    kept = {n: text[n * height : (n + 1) * height] for n in range(used.sum())}
    return pd.DataFrame(kept, np.flatnonzero(rows) + 1, copy=False)


def _lacks_corner(cells: pd.DataFrame, sample: list[str], separator: str) -> bool:
    """R writes no cell above the row names, which moves the header one to the left."""
    widths = [len(_split(line, separator)) for line in sample]
    if len(sample) < 3 or set(widths[1:]) != {widths[0] + 1} or widths[1] != cells.shape[1]:
        return False
    # A narrow table without R's quotes may as well be edges whose weights have no name.
    return (widths[1] > 3 or sample[1].startswith('"')) and cells[0].iloc[1:].is_unique


def comment_cells(comment: str, separator: str, width: int) -> list[str]:
    """Empty unless it has a cell for each column. The mark itself may head the row numbers."""
    for line in (comment.lstrip("#% \t"), comment):
        if len(names := _split(line, separator)) == width:
            return [name.strip() for name in names]
    return []


def _separator(sample: list[str]) -> str:
    """The one that gives most lines the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(_split(line, separator)) for line in sample)
        return max((lines for width, lines in widths.items() if width > 1), default=0)

    body = sample[len(sample) // 2 :]
    # Some collections put a space between the ends of an edge, and tabs between the rest.
    is_regular = len({len(line.split()) for line in body}) == 1
    if is_regular and all(_ONLY_NUMBERS.fullmatch(x) and re.search(r"\d +\d", x) for x in body):
        return SPACES
    if all(map(_SPACED_WITH_DECIMAL_COMMA.fullmatch, body)):
        return "\t" if "\t" in sample[-1].strip() else SPACES
    # Titles and names hold spaces, so spaces win only where no other separator runs through.
    best = max(SEPARATORS[:-1], key=agreement)
    return best if 2 * agreement(best) > agreement(SPACES) else SPACES


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == SPACES else line
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell longer than the csv module allows
        return [line]
