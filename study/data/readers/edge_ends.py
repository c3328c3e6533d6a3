"""Which two columns of a table are the ends of its edges.

They are the columns that the study names, or else those with the field's usual names, or else the
first two, or else the two around a relation. Without names, a pair is taken only if nothing in
the table speaks against it. Otherwise the user is asked.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from edgenoise.study.config.trial import Data
from edgenoise.study.data.readers.tables import Table, is_saved_index
from edgenoise.study.data.readers.values import as_text, counts_rows, is_number, whole_ids
from edgenoise.study.errors import InputError

SAMPLE_ROWS, SAMPLE_COLUMNS = 100_000, 20
FEWEST_ROWS = 10  # fewer show nothing about their columns
MOST_RELATIONS = 30  # beside a column of whole numbers, more values than this are nodes
SAME_KIND = 0.25  # two columns that share this much of their values hold one kind of thing

_THING = r"(?:node|vertex|user|id|name|protein|gene|paper|item|entity|person|author|page)*"
# Tried in this order, on names in lower case and without punctuation.
_END_NAMES = [
    (re.compile(template.format(first)), re.compile(template.format(second)))
    for template, first, second in [
        (
            f"{_THING}(?:{{}}){_THING}",
            "source|srcn?|from|origin",
            "target|dstn?|dest|destination|to",
        ),
        (f"{_THING}(?:{{}}){_THING}", "sender|citing", "recipient|receiver|cited"),
        (f"{_THING}(?:{{}}){_THING}", "head|left|parent|bait", "tail|right|child|prey"),
        (f"{_THING}(?:{{}}){_THING}", "follower|caller", "followee|followed|callee"),
        (f"{_THING}(?<=[a-z])[{{}}]{_THING}", "1a", "2b"),
        (f"{_THING}{{}}{_THING}", "subject", "object"),
        (".*{}(?:id|node).*", "start", "end"),  # Neo4j
        (".*(?:interactor|participant){}", "a", "b"),  # BioGRID, MITAB and Pathway Commons
    ]
]
_RELATION = re.compile(r"rel|(.*\W)?(relation(ship)?|predicate|interaction|type)(\W(id|name))?")
_ATTRIBUTE = re.compile(
    r"(.*\W)?(weight|rating|score|count|value|amount|distance|time|timestamp|date|day|year"
    r"|label|sign|evidence|pmid|pubmed|reference|review|text|comment|description)s?(\W?(id|code))?"
)
_FRACTION_OR_DATE = r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b.*|\d\d?:\d\d.*"


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The two columns that have the usual names of an edge's ends."""
    words = [re.sub(r"[\W_]", "", name[:100].lower()) for name in names]
    for patterns in _END_NAMES:
        first, second = ([i for i, w in enumerate(words) if p.fullmatch(w)] for p in patterns)
        if first and second and first[0] != second[0]:
            return first[0], second[0]
    return None


def edge_ends(table: Table, data: Data, nodes: pd.Index | None = None) -> tuple[int, int]:
    """The columns of the source and the target. `nodes` are the graph's, if it is known."""
    if data.source and data.target:
        ends = table.column(data.source, "data.source"), table.column(data.target, "data.target")
        if ends[0] == ends[1]:
            raise InputError("data.source and data.target are the same column. Change one.")
        return ends
    if (names := table.names) and names[0] and not names[-1] and counts_rows(table.cells[0]):
        raise _which_ends(table, "the first column may be row numbers or nodes")
    if named := named_ends(names or ()):
        _check_source_is_no_evidence(table, *named)
        return named
    _check_layout(table)
    first, second, *others = columns = _columns(table)
    if counts_rows(first.cells) and not counts_rows(second.cells) and others:
        raise _which_ends(table, "the first column may be row numbers or nodes")
    are_known = nodes is not None and all(
        c.values.isin(nodes).sum() > 0.9 * len(c.values) for c in columns[:2]
    )
    is_plain = len(table.cells) < FEWEST_ROWS or (data.has_signals and not others)
    if are_known or is_plain or not (doubt := _doubt(first, second, others)):
        return first.position, second.position
    if others and _is_triple(*columns[:3]) and not _doubt(first, others[0], others[1:]):
        return first.position, others[0].position
    raise _which_ends(table, doubt)


@dataclass(frozen=True)
class _Column:
    position: int
    label: str  # what messages call it
    name: str  # its header as lower-case words, or ""
    cells: pd.Series
    values: pd.Index  # the distinct ones
    is_numeric: bool
    is_attribute: (
        bool  # of an edge, by its name or because it holds fractions, dates or row numbers
    )

    def overlap(self, other: "_Column") -> float:
        """The share of their distinct values that both have."""
        shared = (
            len(self.values) + len(other.values) - len(self.values.append(other.values).unique())
        )
        return shared / max(len(self.values) + len(other.values) - shared, 1)

    @property
    def is_unique(self) -> bool:
        return len(self.values) == len(self.cells)


def _columns(table: Table) -> list[_Column]:
    """The first columns, without saved row names."""
    columns = []
    for position, name in enumerate((table.names or [""] * table.cells.shape[1])[:SAMPLE_COLUMNS]):
        if table.names and is_saved_index(name) and (name or position < 2):
            continue
        cells = as_text(table.cells[position].head(SAMPLE_ROWS))
        values = whole_ids(cells[cells != ""].drop_duplicates())
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name[:100]).lower().strip()
        is_measured = values.head(1000).str.fullmatch(_FRACTION_OR_DATE).mean() > 0.5
        is_named = _ATTRIBUTE.fullmatch(name) or _RELATION.fullmatch(name)
        is_attribute = bool(is_measured or is_named or (position > 1 and counts_rows(cells)))
        is_numeric = bool(is_number(values.head(1000)).all())
        distinct = pd.Index(values).unique()
        columns.append(
            _Column(
                position, table.label(position), name, cells, distinct, is_numeric, is_attribute
            )
        )
    if len(columns) < 2:
        raise InputError(
            f"{table.origin}: the header names one column. Name both ends of the edge."
        )
    return columns


def _doubt(first: _Column, second: _Column, others: list[_Column]) -> str | None:
    """Why these two may not be the ends, if anything speaks against them."""
    ends, overlap = (first, second), first.overlap(second)
    has_others, others = bool(others), [column for column in others if not column.is_attribute]
    smaller = min(ends, key=lambda column: len(column.values))
    rivals = [(end, other) for end in ends for other in others]
    if not overlap:
        rivals += combinations([c for c in others if len(c.values) >= len(smaller.values)], 2)
    for one, other in rivals:
        # Ids of rows overlap numbered nodes by chance.
        if one.overlap(other) > max(SAME_KIND, overlap * (1 if first.is_unique else 2)):
            shared = "few nodes" if overlap else "no node"
            return f"the first two columns share {shared}, but {one.label} and {other.label} do"
    for other in others:
        if _holds_more_nodes(other, first, second):
            return f"{other.label} holds nodes too, as in an adjacency list (name that .adjlist)"
    if overlap >= SAME_KIND:
        return None
    for end in ends:
        if end.is_attribute and has_others:
            return f"{end.label} may describe an edge, and not be its end"
    for other in others:
        if _is_richer(other, smaller):
            return f"{smaller.label} may be a relation, and {other.label} an end"
    if not overlap and _is_a_set_of_stars(first, second):
        return f"{first.label} or {second.label} may be a row's id, a constant or a property"
    return None


def _holds_more_nodes(column: _Column, first: _Column, second: _Column) -> bool:
    nodes = first.values.append(second.values).unique()
    known = len(nodes) + len(column.values) - len(nodes.append(column.values).unique())
    if known <= 0.75 * len(column.values):
        return False
    # Whole weights are among numbered nodes too, but are few, or equal an end now and then.
    repeats_an_end = ((column.cells == first.cells) | (column.cells == second.cells)).any()
    return not column.is_numeric or (known >= SAME_KIND * len(nodes) and not repeats_an_end)


def _is_richer(column: _Column, end: _Column) -> bool:
    """Whether it has more of the variety that nodes have. Counts and times are varied too."""
    if column.is_numeric:
        is_time = column.values.str.fullmatch(r"[0-9]{9,10}|[0-9]{13}").all()
        is_varied = len(column.values) >= 3 * len(end.values) and not (column.is_unique or is_time)
        return is_varied and len(end.values) <= MOST_RELATIONS
    return len(column.values) >= (3 if column.is_unique else 1) * len(end.values)


def _is_a_set_of_stars(first: _Column, second: _Column) -> bool:
    """Whether one column decides the other, so that every node on its side has one edge."""
    pairs = len(pd.concat([first.cells, second.cells], axis=1).drop_duplicates())
    return pairs in (len(first.values), len(second.values))


def _is_triple(head: _Column, relation: _Column, tail: _Column) -> bool:
    """By the middle column's name, or by its few words between two columns of nodes."""
    if _RELATION.fullmatch(relation.name):
        return True
    has_few = 2 * len(relation.values) <= min(len(head.values), len(tail.values))
    may_be_a_node = bool(relation.name) or tail.is_numeric  # as in user, group, visits
    return (
        has_few
        and not relation.is_numeric
        and (head.overlap(tail) >= SAME_KIND or not may_be_a_node)
    )


def _check_source_is_no_evidence(table: Table, source: int, target: int) -> None:
    """In `drug,target,source`, the source is the database that reports the edge."""
    if table.label(source).lower() != "source" or target == source + 1:
        return
    columns = {column.position: column for column in _columns(table)}
    if {source, target} <= set(columns) and not columns[source].overlap(columns[target]):
        for position, other in columns.items():
            is_free = position < max(source, target) and position not in (source, target)
            is_id = other.name == "id" or other.is_attribute
            if is_free and not is_id and len(other.values) > 2 * len(columns[source].values):
                raise _which_ends(
                    table, f"source may say who reports an edge, and {other.label} be its end"
                )


def _check_layout(table: Table) -> None:
    rows = table.cells.head(SAMPLE_ROWS)
    if as_text(rows[0].head(10)).str.fullmatch(r"[(\[][^)\]]*").all():
        raise InputError(f"{table.origin} has brackets around its edges. Remove them.")
    if len(rows) <= 3 and rows.shape[1] > 8:
        raise _which_ends(table, "its edges may run across, and each needs a row of its own")
    if min(rows.shape) > 3 and rows[1].isin([0, 1, "0", "1", "0.0", "1.0"]).mean() > 0.8:
        raise _which_ends(table, "it may be an adjacency matrix, but that would be square")


def _which_ends(table: Table, doubt: str) -> InputError:
    return InputError(
        f"{table.origin}: {doubt}. Set data.source and data.target to the two ends' columns, "
        f"by name or by number from 1. It starts:\n{table.preview()}"
    )
