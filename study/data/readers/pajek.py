"""Pajek networks.

NetworkX's parser keeps one target of each line under `*Edgeslist`, merges vertices that share a
label, and needs a line for every vertex, so these are parsed here.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.graphs import ListedGraph
from edgenoise.study.data.readers.size_limits import check_count
from edgenoise.study.data.readers.sources import read_text
from edgenoise.study.errors import InputError

_START = re.compile(r"(?:(?:%.*|\*network.*)?\n)*[ \t]*\*vertices[ \t]+\d", re.IGNORECASE)
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


def is_pajek(path: Path) -> bool:
    """By content, since plain edge lists are also called .net."""
    return bool(_START.match(read_text(path, characters=100_000)))


def read_pajek(path: Path, data: Data) -> ListedGraph:
    """The vertices' labels are the ids if all differ, and otherwise their numbers are."""
    count, labels, edges = 0, {}, []
    for section, row, number, words in _lines(path):
        try:
            if section == "vertices" and not row:
                if count:
                    raise InputError(f"{path.name} holds several networks. Keep one.")
                check_count(count := int(words[1]), "nodes", path.name)
            elif section == "vertices":
                labels[words[0]] = words[1] if len(words) > 1 else words[0]
            elif row:
                edges += [(number, *edge) for edge in _edges(section, row, words)]
        except InputError:
            raise
        except (ValueError, IndexError):
            raise InputError(
                f"{path.name}, line {number}: not what *{section} takes. Correct or remove it."
            ) from None
    lines, *ends, weights = np.array(edges, float).reshape(-1, 4).T
    for line in lines[(np.min(ends, 0) < 1) | (np.max(ends, 0) > count)][:1]:
        raise InputError(f"{path.name}, line {line:.0f}: vertices count from 1 to {count:,}.")
    numbers = [str(vertex + 1) for vertex in range(count)]
    ids = [labels.get(number, number) for number in numbers]
    sources, targets = np.array(ends, np.int64) - 1
    return ListedGraph(ids if len(set(ids)) == count else numbers, sources, targets, weights)


def _lines(path: Path) -> Iterator[tuple[str, int, int, list[str]]]:
    """Each line's section, its row there (0 for the heading), its number and its words."""
    section, row, is_network = "", 0, True
    for number, line in enumerate(read_text(path).split("\n"), 1):
        words = [quoted or plain for quoted, plain in _WORD.findall(line)]
        if not words or words[0].startswith("%"):
            continue
        section, row = (words[0][1:].lower(), 0) if words[0].startswith("*") else (section, row + 1)
        if section in ("network", "partition", "vector", "permutation", "cluster", "hierarchy"):
            is_network = section == "network"  # a project's other parts have *Vertices too
        elif is_network:
            yield section, row, number, words


def _edges(section: str, row: int, words: list[str]) -> list[tuple[int, int, float]]:
    """The source, target and weight of each edge on a line."""
    if section == "matrix":
        return [(row, column, float(word)) for column, word in enumerate(words, 1) if float(word)]
    if section in ("edgeslist", "arcslist"):
        return [(int(words[0]), int(target), 1) for target in words[1:]]
    if section not in ("edges", "arcs"):
        raise ValueError(section)
    words = words[1:] if words[0].endswith(":") else words  # the number of its relation
    has_weight = len(words) > 2 and _NUMBER.fullmatch(words[2])
    return [(int(words[0]), int(words[1]), float(words[2]) if has_weight else 1)]
