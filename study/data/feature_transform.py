"""How a table's columns become features: fitted once, saved, and applied to later tables.

Another kind of text column is one class like `Categories`, named in `TEXT_KINDS` and in `Kind`.
"""

import unicodedata
from itertools import islice
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy import sparse

from edgenoise.models.ops.matrices import unit_rows
from edgenoise.study.data.readers.values import (
    TRUTH,
    as_text,
    flattened,
    is_missing,
    is_number,
    numbers_and_gaps,
    numbers_in,
    typed_columns,
)
from edgenoise.study.data.words import is_prose, word_counts
from edgenoise.study.errors import InputError

NEGLIGIBLE = 1e-18  # the square of a smaller number is lost in float32
MAX_WORDS = 10_000  # of one column; each is a row of the first layer's weights
_FILLED = "missing feature values given their column's mean"
# Money, percentages and thousands are numbers to be written plainly, not categories or free text.
_FORMATTED_NUMBER = (
    r"[-+]?(?:[$€£] ?[-0-9.,]+|[0-9][0-9.,]* ?[%$€£]"
    r"|[0-9]{1,3}(?:(?:[,' \xa0][0-9]{3})+(?:[.,][0-9]+)?|(?:\.[0-9]{3})+(?:,[0-9]+)?))"
)


class Numbers(BaseModel, frozen=True):
    """All columns of numbers, each as (value − shift) / scale, with `fill` for a missing value."""

    kind: Literal["numbers"] = "numbers"
    columns: list[str]
    fill: list[float]
    shift: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, cells: pd.DataFrame) -> Self:
        """Columns within ±1 stay, unless all of one is negligible.

        Of the others, sparse ones are divided by their largest value, and the rest standardised.
        """
        values = np.ascontiguousarray(cells, float)  # the layout decides how the sums round
        mean = np.nanmean(values, 0)
        values = np.where(np.isnan(values), mean, values)
        largest, deviation = abs(values).max(0), values.std(0)
        is_large, is_sparse = largest > 1, 2 * (values == 0).sum(0) >= len(values)
        scale = np.where(is_large, np.where(is_sparse | (deviation == 0), largest, deviation), 1)
        scale = np.where((largest > 0) & (largest < NEGLIGIBLE), largest, scale)
        shift = np.where(is_large & ~is_sparse, mean, 0)
        return cls(columns=list(cells.columns), fill=[*mean], shift=[*shift], scale=[*scale])

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        values = numbers_in(cells, origin)
        values = (np.where(np.isnan(values), self.fill, values) - self.shift) / self.scale
        return sparse.csr_array(values.astype(np.float32))


class Vectors(BaseModel, frozen=True):
    """One column with a vector in each cell. Its entries are scaled as columns of numbers are."""

    kind: Literal["vectors"] = "vectors"
    columns: list[str]
    entries: Numbers

    NOTE: ClassVar = "one feature for each entry of"

    @classmethod
    def fit(cls, column: pd.Series, origin: str) -> Self | None:
        """None unless the cells hold numbers, and fractions or nearly always as many."""
        present = column[~is_missing(column)]
        if present.empty or not is_number(_entries(present.head(100)).explode().astype(str)).all():
            return None
        lengths = _entries(present).str.len()
        width = int(lengths.mode()[0])
        if (lengths == width).mean() < 0.9 and not present.str.contains(".", regex=False).any():
            return None  # such as 3|17, the numbers of a node's tags
        return cls(
            columns=[str(column.name)], entries=Numbers.fit(cls._table(column, width, origin))
        )

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        table = self._table(as_text(cells.iloc[:, 0]), len(self.entries.columns), origin)
        return self.entries.encode(table, origin)

    @staticmethod
    def _table(column: pd.Series, width: int, origin: str) -> pd.DataFrame:
        entries = _entries(column[~is_missing(column)])
        for line in entries.index[entries.str.len() != width][:1]:
            raise InputError(
                f"{origin}, line {line}: {column.name} should hold {width:,} numbers, as in the "
                "other rows. Correct it, or put the column in data.ignore."
            )
        values = numbers_in(entries.explode().astype(str).to_frame(), origin).reshape(-1, width)
        return pd.DataFrame(values, entries.index).reindex(column.index).rename(columns=str)


class Categories(BaseModel, frozen=True):
    """One column, as a feature for each category. A missing or unknown one gives zeros."""

    kind: Literal["categories"] = "categories"
    columns: list[str]
    categories: list[str]
    separator: str | None = None  # if a cell may list several

    NOTE: ClassVar = "one feature for each category of"

    @classmethod
    def fit(cls, column: pd.Series, origin: str) -> Self | None:
        """None for text that differs in most rows."""
        separator = next((mark for mark in "|;," if cls._are_lists(column, mark)), None)
        found = cls._found_in(column, separator)
        categories = list(dict.fromkeys(map(_in_one_form, sorted(found.unique()))))
        if not 0 < 2 * len(categories) <= max(len(found), 4):
            return None
        return cls(columns=[str(column.name)], categories=categories, separator=separator)

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        found = self._found_in(as_text(cells.iloc[:, 0]), self.separator)
        return self.indicators(found.map({c: _in_one_form(c) for c in found.unique()}), len(cells))

    def indicators(self, found: pd.Series, rows: int) -> sparse.csr_array:
        """(rows, categories), from categories that are indexed by their row."""
        codes = pd.Index(self.categories).get_indexer(pd.Index(found))
        is_known = codes >= 0
        entries = (is_known[is_known], (found.index[is_known], codes[is_known]))
        return sparse.csr_array(entries, shape=(rows, len(self.categories)))

    @staticmethod
    def _found_in(column: pd.Series, separator: str | None) -> pd.Series:
        text = column.reset_index(drop=True).str.lower()
        if separator:
            text = text.str.split(separator).explode().astype(str).str.strip("[]{}'\" ")
        return text[~is_missing(text)]

    @classmethod
    def _are_lists(cls, column: pd.Series, mark: str) -> bool:
        """In a list, what comes first in one cell comes later in another. Not so in `Ely, UK`."""
        if not column.str.contains(mark, regex=False).any():
            return False
        found = cls._found_in(column, mark)
        is_later = found.index.duplicated()
        both = set(found[is_later]) & set(found[~is_later])
        return mark == "|" or 4 * len(both) >= found.nunique()


class Words(BaseModel, frozen=True):
    """One column of prose as TF-IDF: (1 + log count) · idf, in rows as long as a category's, 1."""

    kind: Literal["words"] = "words"
    columns: list[str]
    words: list[str]
    idf: list[float]

    NOTE: ClassVar = "one TF-IDF feature for each word of"

    @classmethod
    def fit(cls, column: pd.Series, origin: str) -> Self | None:
        """None unless most cells share a word with another cell. One that most have is left out."""
        if not is_prose(column):
            return None
        words, counts = word_counts(column)
        holders = pd.Series(np.bincount(counts.indices, minlength=len(words)), words).sort_index()
        cells = np.count_nonzero(np.diff(counts.indptr))
        kept = holders[holders.between(2, max(cells / 2, 2))].nlargest(MAX_WORDS).sort_index()
        if 2 * np.count_nonzero(counts @ words.isin(kept.index)) < cells:
            return None
        idf = 1 + np.log((1 + cells) / (1 + kept.to_numpy()))
        return cls(columns=[str(column.name)], words=list(kept.index), idf=[*idf.round(6)])

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        words, counts = word_counts(as_text(cells.iloc[:, 0]))
        found = counts.tocoo()
        codes = pd.Index(self.words).get_indexer(words)[found.col]
        rows, columns, times = (each[codes >= 0] for each in (found.row, codes, found.data))
        values = (1 + np.log(times)) * np.take(self.idf, columns)
        shape = len(cells), len(self.words)
        return unit_rows(sparse.csr_array((values, (rows, columns)), shape=shape))


def _entries(column: pd.Series) -> pd.Series:
    return (
        column.str.strip("[](){} ").str.replace(r"\s*[,;|]\s*|\s+", " ", regex=True).str.split(" ")
    )


def _in_one_form(text: str) -> str:
    """An accent, for one, may be part of its letter or follow it."""
    return unicodedata.normalize("NFKC", text).lower()


TEXT_KINDS = (Vectors, Categories, Words)  # a column gets the first that fits it
Kind = Annotated[Numbers | Vectors | Categories | Words, Field(discriminator="kind")]


class FeatureTransform(BaseModel, frozen=True):
    """Its methods take a table whose columns have distinct names."""

    kinds: list[Kind]  # in the order of their features
    unused: list[str] = []  # the columns that no kind fits

    @classmethod
    def fit(cls, cells: pd.DataFrame, origin: str) -> Self:
        """`cells` are as `with_numbers_typed` returns them."""
        is_numeric = typed_columns(cells)
        kinds: list[Kind] = [Numbers.fit(cells.loc[:, is_numeric])] if is_numeric.any() else []
        for _, column in cells.loc[:, ~is_numeric].items():
            kinds += islice(filter(None, (kind.fit(column, origin) for kind in TEXT_KINDS)), 1)
        used = {name for kind in kinds for name in kind.columns}
        return cls(kinds=kinds, unused=[name for name in cells.columns if name not in used])

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        """(rows, features). Columns are found by name, and any others are left out."""
        if not self.kinds:
            raise InputError(
                f"{origin} has no column of numbers, categories or prose. Leave data.features out."
            )
        for name in (name for kind in self.kinds for name in kind.columns if name not in cells):
            raise InputError(f"{origin} lacks {name!r}, which the model was trained on. Add it.")
        blocks = [kind.encode(cells[kind.columns], origin) for kind in self.kinds]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    def notes(self, cells: pd.DataFrame) -> tuple[str, ...]:
        """What was done to the columns."""
        told = {}
        for kind in self.kinds:
            if isinstance(kind, Numbers):
                rescaled = np.count_nonzero(np.logical_or(kind.shift, np.subtract(kind.scale, 1)))
                gaps = numbers_and_gaps(cells[kind.columns])[1].sum()
                told["feature columns rescaled"] = [f"{rescaled:,}"] if rescaled else []
                told[_FILLED] = [f"{gaps:,}"] if gaps else []
            else:
                told.setdefault(kind.NOTE, []).extend(kind.columns)
        told["free text, not used"] = self.unused
        return tuple(f"{what}: {', '.join(names)}" for what, names in told.items() if names)


def with_numbers_typed(cells: pd.DataFrame, origin: str) -> pd.DataFrame:
    """The columns of numbers as floats, and then the others as text."""
    numeric, missing = numbers_and_gaps(cells)
    worded = np.flatnonzero((~numeric & ~missing).any(0))
    words = flattened(cells.iloc[:, worded])
    are_numbers = (words.str.fullmatch(_FORMATTED_NUMBER) | words.isin(TRUTH)).to_numpy(bool)
    numeric[:, worded] |= are_numbers.reshape(len(cells), len(worded))
    # A stray word among numbers is a mistake to point out, not a category.
    is_numeric = (numeric.sum(0) >= 0.8 * (~missing).sum(0)) & ~missing.all(0)
    values = numbers_in(cells.loc[:, is_numeric], origin)
    numbers = pd.DataFrame(values, cells.index, cells.columns[is_numeric], copy=False)
    return pd.concat([numbers, *(as_text(c) for _, c in cells.loc[:, ~is_numeric].items())], axis=1)
