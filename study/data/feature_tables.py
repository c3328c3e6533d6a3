"""A table with a row for each node, turned into numbers that a model can take."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from edgenoise.study.config.trial import Data
from edgenoise.study.data.cells import column_named, flattened, is_missing, is_number, numbers_in
from edgenoise.study.data.dataset import Array, counted_notes
from edgenoise.study.data.edge_lists import counts_rows
from edgenoise.study.data.node_features import ListedFeatures
from edgenoise.study.data.tables import Table
from edgenoise.study.errors import InputError

ID_NAMES = ("id", "node", "node_id", "nodeid", "name", "index")
SEARCHED_COLUMNS = 20  # the ids are looked for in this many


def features_from_table(table: Table, nodes: list[str], data: Data) -> ListedFeatures:
    cells, origin = table.cells, table.origin
    top = cells.iloc[0].tolist()
    key = column_named(data.id, top, "data.id", origin) if data.id else _id_column(cells, nodes)
    if key is not None and key >= cells.shape[1]:
        raise InputError(f"data.id={key + 1}, but {origin} has {cells.shape[1]} columns.")
    names = top if table.has_header or _starts_with_header(cells, key, nodes) else None
    rows = cells.iloc[1:] if names else cells
    ignored = {column_named(name, names, "data.ignore", origin) for name in data.ignore}
    ignored |= {0} if names and names[0] == "" else set()  # a saved index
    columns = [column for column in range(cells.shape[1]) if column not in {key, *ignored}]
    labels = [names[column] if names else f"column {column + 1}" for column in columns]
    matrix, notes = _encoded(rows[columns], labels, origin)
    return ListedFeatures(None if key is None else rows[key].tolist(), matrix, notes)


def _id_column(cells: pd.DataFrame, nodes: list[str]) -> int | None:
    """The column that names the most nodes. None if the rows hold only numbers and no ids."""
    columns = range(min(cells.shape[1], SEARCHED_COLUMNS))
    known = pd.Index(nodes)
    distinct = [cells[column].unique() for column in columns]
    is_named = [str(cells.iat[0, column]).lower() in ID_NAMES for column in columns]
    # Zeros and ones that happen to be nodes' names do not make a column of ids.
    is_varied = [4 * len(values) >= 3 * len(cells) for values in distinct]
    matches = [known.isin(distinct[c]).sum() * (is_varied[c] or is_named[c]) for c in columns]
    best = max(columns, key=lambda column: (matches[column], is_named[column]))
    has_fractions = cells[best].str.contains(r"^[-+]?\d*[.,]\d").any()
    is_likely = is_named[best] or (is_varied[best] and not has_fractions)
    return best if is_likely or matches[best] == len(nodes) else None


def _starts_with_header(cells: pd.DataFrame, key: int | None, nodes: list[str]) -> bool:
    top = cells.iloc[0].astype(str)
    if counts_rows(top.iloc[1:]):  # the names that pandas gives by default
        return True
    if key is None:
        return not (is_number(top) | is_missing(top)).all()
    # If it is a row after all, its node is not in the graph, and so nothing is lost.
    return top[key] not in set(nodes)


def _encoded(cells: pd.DataFrame, labels: list[str], origin: str) -> tuple[Any, tuple[str, ...]]:
    flat = flattened(cells)
    numeric, missing = (test(flat).reshape(cells.shape) for test in (is_number, is_missing))
    present = (~missing).sum(0)
    # A stray word among numbers is a mistake to point out, not a category.
    is_numeric = (numeric.sum(0) >= 0.8 * present) & (present > 0)
    values, rescaled = _rescaled(numbers_in(cells.loc[:, is_numeric], origin))
    blocks, categorical, unused = [sparse.csr_array(values)], [], []
    for position in np.flatnonzero(~is_numeric):
        known = ~missing[:, position]
        codes, categories = pd.factorize(
            flat[position :: cells.shape[1]][known].str.lower(), sort=True
        )
        if 2 * len(categories) > max(len(codes), 4) or not known.any():
            unused.append(labels[position])
        else:
            categorical.append(labels[position])
            entries = (np.ones(len(codes)), (np.flatnonzero(known), codes))
            blocks.append(sparse.csr_array(entries, shape=(len(cells), len(categories))))
    if not is_numeric.any() and not categorical:
        raise InputError(
            f"{origin} has no column of numbers or categories. Leave data.features out."
        )
    counts = {
        "feature columns rescaled": rescaled,
        "missing feature values given their column's mean": missing[:, is_numeric].sum(),
    }
    listed = {"one feature for each category of": categorical, "free text, not used": unused}
    notes = (*counted_notes(counts), *(f"{k}: {', '.join(v)}" for k, v in listed.items() if v))
    return sparse.hstack(blocks), notes


def _rescaled(values: Array) -> tuple[Array, int]:
    """Columns within ±1 stay. Of the others, sparse ones are shrunk, and the rest standardised."""
    if not values.size:
        return values, 0
    mean = np.nanmean(values, 0)
    values = np.where(np.isnan(values), mean, values)
    largest, deviation = abs(values).max(0), values.std(0)
    is_large, is_sparse = largest > 1, 2 * (values == 0).sum(0) >= len(values)
    scale = np.where(is_sparse | (deviation == 0), largest, deviation)
    shift = np.where(is_large & ~is_sparse, mean, 0)
    return (values - shift) / np.where(is_large, scale, 1), int(is_large.sum())
