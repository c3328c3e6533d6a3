"""Cytoscape's Simple Interaction Format: a node, a relation, and then any number of targets."""

from pathlib import Path

from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.edge_ends import named_ends
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.sources import read_text
from edgenoise.study.errors import InputError


def read_sif(path: Path, data: Data) -> ListedGraph:
    """A node alone on its line has no edges. With tabs in the file, names may hold spaces."""
    text = read_text(path)
    separator = "\t" if "\t" in text else None
    neighbours: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip() for cell in line.split(separator) if cell.strip()]
        is_header = not neighbours and named_ends(cells) == (0, 2) and data.header is not False
        if not cells or is_header or line.startswith("# "):
            continue
        if len(cells) == 2:
            raise InputError(
                f"{path.name}, line {number}: a line of SIF has a node, a relation and a target. "
                "If this is a plain edge list, rename it to .txt."
            )
        neighbours.setdefault(cells[0], []).extend(cells[2:])
    return ListedGraph.from_neighbours(neighbours)
