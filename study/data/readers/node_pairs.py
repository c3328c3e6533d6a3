"""Pairs of a known graph's nodes, read as an edge list is."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.arrays import as_array
from edgenoise.study.data.readers.edge_lists import edge_ends, edge_rows, pair_columns
from edgenoise.study.data.readers.tables import Table, read_table
from edgenoise.study.data.readers.values import has_any_name, whole_ids
from edgenoise.study.errors import InputError


def read_pairs(source: Any, nodes: pd.Index, data: Data) -> Array:
    """(2, pairs) positions in `nodes`, in the order given. `data` is how the graph was read."""
    table = _table(source)
    # The graph's file may have had a header, or other columns, that this one lacks.
    is_named = has_any_name([*table.comment, *table.cells.iloc[0]], [data.source or "0"])
    unnamed = {} if is_named else {"source": None, "target": None}
    data = data.model_copy(update=unnamed | {"header": None})
    rows, names = edge_rows(table, data, nodes)
    ends = edge_ends(rows, names, table.origin, data)
    return np.stack([_positions(rows[end], nodes, table.origin) for end in ends])


def _table(source: Any) -> Table:
    if isinstance(source, Path):
        return read_table(source, "pairs")
    if isinstance(source, pd.DataFrame):
        return Table.of(source, "pairs")
    if (columns := pair_columns(array := as_array(source), widths=(2,))) is None:
        raise InputError(f"pairs has shape {array.shape}. Give two nodes for each pair.")
    return Table.of(columns, "pairs")


def _positions(ids: pd.Series, nodes: pd.Index, origin: str) -> Array:
    positions = nodes.get_indexer(pd.Index(ids))
    for spelling in (ids.str.removeprefix("'"), whole_ids(ids)):  # `'=x` as we write it; `7.0`
        positions = np.where(positions < 0, nodes.get_indexer(pd.Index(spelling)), positions)
    for line in ids.index[positions < 0][:1]:
        raise InputError(f"{origin}, line {line}: the graph has no node {ids[line]!r}.")
    return positions
