"""Nodes that a user names: on the command line, in a list, or in a file."""

import csv
import logging
import os
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.readers.arrays import as_array
from edgenoise.study.data.readers.edge_lists import positions_of
from edgenoise.study.data.readers.sources import read_text
from edgenoise.study.errors import InputError


def read_nodes(given: Any, nodes: pd.Index) -> Array:
    """Their positions among `nodes`, in the order given. Text is one id, a file, or `a,b,c`."""
    if isinstance(given, str | PathLike) and given not in nodes and os.path.isfile(given):  # noqa: PTH113
        names = _first_column(Path(given), nodes)
    elif isinstance(given, str):
        names = [given] if given in nodes else next(csv.reader([given], skipinitialspace=True), [])
    else:
        names = list(np.ravel(as_array(given))) if isinstance(given, Iterable) else [given]
    ids = pd.Series(list(map(str, names)), dtype=str)
    positions = positions_of(ids, nodes)
    if not (positions >= 0).any():
        raise InputError(
            f"the graph has no node {[*ids, ''][0]!r}. Give its ids, or a file of them."
        )
    for name in ids[positions < 0][:1]:
        logging.getLogger("edgenoise").warning(
            f"{(positions < 0).sum():,} of the nodes are left out: the graph has no node {name!r}."
        )
    return np.asarray(positions[positions >= 0])


def _first_column(path: Path, nodes: pd.Index) -> list[str]:
    """A line is one id if the graph has it, since an id may hold commas or spaces."""
    lines = filter(None, map(str.strip, read_text(path).splitlines()))
    names = [
        x if x in nodes else next(csv.reader([re.sub("[\t;]", ",", x)]))[0].strip() for x in lines
    ]
    has_header = len(names) > 1 and names[0] not in nodes
    return names[has_header:]
