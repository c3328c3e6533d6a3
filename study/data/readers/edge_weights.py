"""The columns of an edge list that weigh its rows, or say which of them are edges."""

import re

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.tables import Table
from edgenoise.study.data.readers.values import (
    as_text,
    is_missing,
    is_number,
    numbers_in,
)
from edgenoise.study.errors import InputError

_WEIGHT_NAME = re.compile(r"(edge)?\W?weights?|w|strength", re.IGNORECASE)
_DISTANCE_NAME = re.compile(
    r"(?i)(.*[\W_])?(dist(ances?)?|cost|length|km|met(er|re)s|miles)([\W_].*)?"
)
_ZERO = r"(?i)[-+]?0*[.,]?0+(e[-+]?\d+)?|0\.|false"
_YES, _NO = (
    r"(?i)\+?1(\.0*)?|t(rue)?|y(es)?|pos(itive)?",
    r"(?i)(0|-1)(\.0*)?|f(alse)?|no?|neg(ative)?",
)
_LABEL_NAME = re.compile(
    r"(?i)(is|has)?[\W_]?(labels?|y|edge|link(ed)?|exists?|connected|interacts|positive|present"
    r"|(ground[\W_]?)?truth|weight)"
)


def is_distance_name(name: str) -> bool:
    return bool(_DISTANCE_NAME.fullmatch(name))


def read_weights(graph: ListedGraph, table: Table, others: list[int], data: Data) -> list[int]:
    """Set the graph's weights, 0 for a row that is no edge. Returns the columns that were used."""
    if (weight := _weight_column(table, others, data)) is not None:
        graph.weights = _weights(table, weight, data)
        graph.are_distances = is_distance_name(table.label(weight)) if table.names else None
        if data.has_signals and (graph.are_distances if data.distances is None else data.distances):
            graph.weights = np.where(graph.weights == 0, 1e-30, graph.weights)  # in one place
        elif not table.names and not data.weight:
            graph.notes.append(f"{table.label(weight)} is taken as weights")
    others = [column for column in others if column != weight]
    if (label := _label_column(table, others, data, graph.notes)) is not None:
        weights = 1.0 if graph.weights is None else graph.weights
        graph.weights = np.where(_says_yes(table, label), weights, 0)
        graph.marked_by = table.label(label)
    return [column for column in (weight, label) if column is not None]


def _weight_column(table: Table, others: list[int], data: Data) -> int | None:
    if data.weight:
        return table.column(data.weight, "data.weight")
    if not table.names:
        return others[0] if data.has_signals and len(others) == 1 and not data.label else None
    named = [c for c in others if _WEIGHT_NAME.fullmatch(table.label(c))]
    if data.has_signals:
        named += [c for c in others if is_distance_name(table.label(c))]
        named += others if data.distances and len(others) == 1 else []
    for column in named:
        # A stray word among the weights is a mistake to point out, not a reason to drop them all.
        if (is_number(table.cells[column]) | is_missing(table.cells[column])).mean() > 0.8:
            return column
    return None


def _weights(table: Table, column: int, data: Data) -> Array:
    if data.has_signals:
        return numbers_in(table.cells[[column]], table.origin)[:, 0]
    # For links only the sign matters, so no way of writing a number is an error.
    if (cells := table.cells[column]).dtype.kind in "biuf":
        return cells.to_numpy(float)
    cells = as_text(cells)
    cases = [cells.str.fullmatch(_ZERO), cells.str.match("-[0-9.]"), cells == "1"]
    return np.select([case.to_numpy(bool) for case in cases], [0, -1, 1], 2)


def _label_column(table: Table, others: list[int], data: Data, notes: list[str]) -> int | None:
    """The column of yes and no that says which rows are edges. Doubtful ones go into `notes`."""
    if data.label is not None:
        return table.column(data.label, "data.label") if data.label else None
    is_signed = any("signed" in comment for comment in table.comments)  # as KONECT declares it
    mixed = []
    for column in others:
        name, answers = table.label(column), _answers(table.cells[column])
        if answers and (
            name.lower() == "label" or (len(answers) == 2 and _LABEL_NAME.fullmatch(name))
        ):
            return column
        if len(answers) == 2 and not is_signed and name.lower() != "sign":
            mixed.append(name)
    if mixed and table.cells.shape[1] - (table.names or []).count("") <= 3:
        raise InputError(
            f"{table.origin}: {mixed[0]} holds only yes and no. Set data.label={others[0] + 1} "
            "if it says which rows are edges, or data.label=false if all are. "
            f"It starts:\n{table.preview()}"
        )
    if mixed:
        notes.append(f"every row is an edge, unless data.label names one of: {', '.join(mixed)}")
    return None


def _answers(cells: pd.Series) -> set[bool]:
    """Which of yes and no a column holds. Empty if it holds anything else, such as a kind."""
    if cells.head(1000).nunique() > 8:
        return set()
    values = as_text(cells.drop_duplicates())
    values = values[values != ""]
    is_yes, is_no = values.str.fullmatch(_YES), values.str.fullmatch(_NO)
    has_three = values.str.startswith("-").any() and values.str.startswith("0").any()
    return set(is_yes) if (is_yes | is_no).all() and not has_three else set()


def _says_yes(table: Table, column: int) -> Array:
    codes, distinct = pd.factorize(table.cells[column], use_na_sentinel=False)
    values = as_text(pd.Series(distinct))
    is_yes, is_no = (values.str.fullmatch(answer).to_numpy(bool)[codes] for answer in (_YES, _NO))
    for line in table.cells.index[~is_yes & ~is_no][:1]:
        raise InputError(
            f"{table.origin}, line {line}: {table.label(column)} should be 1 or 0. Fill it in."
        )
    return np.asarray(is_yes)
