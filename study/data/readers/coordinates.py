"""A table of sensors' positions, in degrees or on a plane."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.readers.arrays import ARRAY_SUFFIXES, as_array, read_arrays
from edgenoise.study.data.readers.signal_rows import is_node_name
from edgenoise.study.data.readers.sources import chosen_part, suffix_of
from edgenoise.study.data.readers.tables import Table, is_saved_index, read_table, with_index
from edgenoise.study.data.readers.values import (
    as_text,
    is_number,
    numbers_and_gaps,
    numbers_in,
    whole_ids,
)
from edgenoise.study.errors import InputError

_DEGREES = ("lat|latitude", "lon|lng|long|longitude")
_PLANE = ("x|easting", "y|northing")


class Places(NamedTuple):
    ids: list[str] | None  # None if the rows go to the sensors by position
    numbers: Array  # (sensors, 2 or 3); in degrees, the latitude and the longitude
    in_degrees: bool
    note: str

    @property
    def points(self) -> Array:
        """Between which straight lines rank as the distances do, also across the date line."""
        if not self.in_degrees:
            return self.numbers
        up, around = np.radians(self.numbers.T)
        return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], 1)

    @property
    def on_a_map(self) -> Array:
        if not self.in_degrees:
            return self.numbers[:, :2]
        return np.asarray(
            self.numbers[:, ::-1] * [np.cos(np.radians(self.numbers[:, 0].mean())), 1]
        )

    def among(self, names: list[str] | None) -> "Places":
        """Without the sensors that are not named, if most names are known: a catalogue has more."""
        is_named = pd.Index(self.ids or []).isin(names or [])
        if not self.ids or not names or 2 * is_named.sum() <= len(names):
            return self
        return self._replace(
            ids=pd.Index(self.ids)[is_named].tolist(), numbers=self.numbers[is_named]
        )


def read_places(source: Any, part: str | None) -> Places:
    table = _table_from(source, part)
    if not is_number(pd.Series(table.top, dtype=str)).any():
        table = table.headed()
    rows, origin = table.cells, table.origin
    degrees, plane = _named(table, _DEGREES), _named(table, _PLANE)
    axes = degrees or (plane and plane + _named(table, ("z",))) or _unnamed(table)
    numbers = numbers_in(rows[axes], origin)
    for line in rows.index[np.nonzero(np.isnan(numbers))[0][:1]]:
        raise InputError(
            f"{origin}, line {line}: a position is missing. Fill in or remove the row."
        )
    for line in rows.index[np.nonzero((abs(numbers[:, :2]) > [90, 360]) & bool(degrees))[0][:1]]:
        raise InputError(
            f"{origin}, line {line}: that is no latitude and longitude in degrees. Swap the two "
            "names, or call the columns x and y."
        )
    if len(rows) < 2:
        raise InputError(f"{origin} needs the positions of at least two sensors.")
    how = "in degrees" if degrees else "on a plane"
    hint = "" if degrees or plane else " (for degrees, name them latitude and longitude)"
    note = f"graph from positions {how}: {', '.join(map(table.label, axes))}{hint}"
    return Places(_ids(table, axes), numbers, bool(degrees), note)


def _table_from(source: Any, part: str | None) -> Table:
    if isinstance(source, pd.DataFrame):
        return Table.of(with_index(source), "data.coordinates")
    if isinstance(source, Path) and suffix_of(source) not in ARRAY_SUFFIXES:
        return read_table(source, "coordinates", part)
    origin = source.name if isinstance(source, Path) else "data.coordinates"
    if isinstance(source, Path):
        source = chosen_part(read_arrays(source), "coordinates", part, source)
    if (array := as_array(source)).ndim != 2 or array.shape[1] not in (2, 3):
        raise InputError(f"{origin} has shape {array.shape}. Give 2 or 3 numbers for each sensor.")
    return Table.of(pd.DataFrame(array, columns=["x", "y", "z"][: array.shape[1]]), origin)


def _named(table: Table, patterns: tuple[str, ...]) -> list[int]:
    """A column for each pattern, such as `Lat (°N)` or `station_lat`, or else none at all."""
    words = [re.split(r"[\W_]+", name.lower()) for name in table.names or ()]
    found = [
        [column for column, own in enumerate(words) if set(own) & set(pattern.split("|"))]
        for pattern in patterns
    ]
    return [columns[0] for columns in found] if all(found) else []


def _unnamed(table: Table) -> list[int]:
    """Two columns of numbers, alone or after the ids."""
    width = table.cells.shape[1]
    if width in (2, 3) and np.logical_or(*numbers_and_gaps(table.cells.iloc[:, -2:])).all():
        return [width - 2, width - 1]
    raise InputError(
        f"{table.origin} needs columns called latitude and longitude, or x and y, after the "
        f"sensors' ids. It starts:\n{table.preview()}"
    )


def _ids(table: Table, axes: list[int]) -> list[str] | None:
    others = [column for column in table.cells if column not in axes]
    if not others:
        return None

    def unlikeliness(column: Any) -> tuple[bool, ...]:
        name = table.names[column] if table.names else ""
        return not is_node_name(name), is_saved_index(name), not table.cells[column].is_unique

    ids = whole_ids(as_text(table.cells[min(others, key=unlikeliness)]))
    for line in ids.index[ids.duplicated() | (ids == "")][:1]:
        raise InputError(f"{table.origin}, line {line}: each row needs a sensor's id of its own.")
    return ids.tolist()
