"""How a table's columns become features: fitted once, saved, and applied to later tables.

Another kind of text column is one class like `Categories`, named in `TEXT_KINDS` and in `Kind`.
"""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy import sparse

from edgenoise.study.data.readers.values import (
    as_text,
    flattened,
    is_missing,
    numbers_and_gaps,
    numbers_in,
    typed_columns,
)
from edgenoise.study.errors import InputError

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
        """Columns within ±1 stay. Of the others, sparse ones are shrunk, the rest standardised."""
        values = np.ascontiguousarray(cells, float)  # the layout decides how the sums round
        mean = np.nanmean(values, 0)
        values = np.where(np.isnan(values), mean, values)
        largest, deviation = abs(values).max(0), values.std(0)
        is_large, is_sparse = largest > 1, 2 * (values == 0).sum(0) >= len(values)
        scale = np.where(is_large, np.where(is_sparse | (deviation == 0), largest, deviation), 1)
        shift = np.where(is_large & ~is_sparse, mean, 0)
        return cls(columns=list(cells.columns), fill=[*mean], shift=[*shift], scale=[*scale])

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        values = numbers_in(cells, origin)
        values = (np.where(np.isnan(values), self.fill, values) - self.shift) / self.scale
        return sparse.csr_array(values.astype(np.float32))


class Categories(BaseModel, frozen=True):
    """One column, as a feature for each category. A missing or unknown one gives zeros."""

    kind: Literal["categories"] = "categories"
    columns: list[str]
    categories: list[str]

    NOTE: ClassVar = "one feature for each category of"

    @classmethod
    def fit(cls, column: pd.Series) -> Self | None:
        """None for text that differs in most rows."""
        found = cls._found_in(column)
        if not 0 < 2 * len(categories := sorted(found.unique())) <= max(len(found), 4):
            return None
        return cls(columns=[str(column.name)], categories=categories)

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        return self.indicators(self._found_in(cells.iloc[:, 0]), len(cells))

    def indicators(self, found: pd.Series, rows: int) -> sparse.csr_array:
        """(rows, categories), from categories that are indexed by their row."""
        codes = pd.Index(self.categories).get_indexer(pd.Index(found))
        is_known = codes >= 0
        entries = (is_known[is_known], (found.index[is_known], codes[is_known]))
        return sparse.csr_array(entries, shape=(rows, len(self.categories)))

    @staticmethod
    def _found_in(column: pd.Series) -> pd.Series:
        text = as_text(column).reset_index(drop=True)
        return text[~is_missing(text)].str.lower()


TEXT_KINDS = (Categories,)  # a column gets the first that fits it
Kind = Annotated[Numbers | Categories, Field(discriminator="kind")]


class FeatureTransform(BaseModel, frozen=True):
    """Its methods take a table whose columns have distinct names."""

    kinds: list[Kind]  # in the order of their features
    unused: list[str] = []  # the columns that no kind fits

    @classmethod
    def fit(cls, cells: pd.DataFrame) -> Self:
        """`cells` are as `with_numbers_typed` returns them."""
        is_numeric = typed_columns(cells)
        kinds: list[Kind] = [Numbers.fit(cells.loc[:, is_numeric])] if is_numeric.any() else []
        for _, column in cells.loc[:, ~is_numeric].items():
            kinds += [fitted for kind in TEXT_KINDS if (fitted := kind.fit(column))][:1]
        used = {name for kind in kinds for name in kind.columns}
        return cls(kinds=kinds, unused=[name for name in cells.columns if name not in used])

    def encode(self, cells: pd.DataFrame, origin: str) -> sparse.csr_array:
        """(rows, features). Columns are found by name, and any others are left out."""
        if not self.kinds:
            raise InputError(
                f"{origin} has no column of numbers or categories. Leave data.features out."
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
    formatted = flattened(cells.iloc[:, worded]).str.fullmatch(_FORMATTED_NUMBER).to_numpy(bool)
    numeric[:, worded] |= formatted.reshape(len(cells), len(worded))
    # A stray word among numbers is a mistake to point out, not a category.
    is_numeric = (numeric.sum(0) >= 0.8 * (~missing).sum(0)) & ~missing.all(0)
    values = numbers_in(cells.loc[:, is_numeric], origin)
    numbers = pd.DataFrame(values, cells.index, cells.columns[is_numeric], copy=False)
    return pd.concat([numbers, *(as_text(c) for _, c in cells.loc[:, ~is_numeric].items())], axis=1)
