"""Which columns and rows of a table are its edges."""

from pathlib import Path

import numpy as np
import pytest

from edgenoise.study import InputError
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links
from edgenoise.study.data.readers.graph_formats import graph_from
from support import random_edges

PAIRS = random_edges(20, 60).T
# Between 15 things of one kind and 12 of another.
CROSSING = np.stack(np.divmod(np.random.default_rng(0).choice(180, 60, replace=False), 12), 1)


def text(pairs, form):
    return "".join(
        form.format(a, b, row=row, id=100 + 13 * row, kind="xyz"[row % 3], odd=row % 2) + "\n"
        for row, (a, b) in enumerate(pairs)
    )


def load(content, **keys):
    Path("edges.txt").write_text(content)
    return load_links(Data(edges="edges.txt", **keys), {})


def assert_links(dataset, pairs, first="{}", second="{}"):
    found = {frozenset(dataset.ids[end] for end in pair) for pair in dataset.edges.T}
    assert found == {frozenset([first.format(a), second.format(b)]) for a, b in pairs}


@pytest.mark.parametrize(
    ("top", "form"),
    [
        ("", "g{}\t{kind}\td{}"),
        ("", "g{}\td{}\t{kind}"),
        ("", "g{},d{},0.{id},1700000{id},2024-05-01"),
        ("#gene\trelation\tdisease\n", "g{}\t{kind}\td{}"),
        ("# gene\trelation\tdisease\n", "g{}\t{kind}\td{}"),
        ("#gene,disease\n", "g{},d{}"),
        ("gene,relation,disease\n", "g{},{kind},d{}"),
        ("subject,predicate,object\n", "g{},is,d{}"),
        (":START_ID,job,:END_ID,:TYPE\n", "g{},{kind},d{},WORKS"),
        ("#ID\tSymbol Interactor A\tSymbol Interactor B\n", "{id}\tg{}\td{}"),
        ("SUID,interaction,name,selected\n", "{id},pp,g{} (interacts with) d{},false"),
        ("gene,disease,pmid,year\n", "g{},d{},PMID{id},2020"),
    ],
)
def test_the_ends_are_taken_where_the_evidence_is_clear(top, form):
    assert_links(load(top + text(CROSSING, form)), CROSSING, "g{}", "d{}")


@pytest.mark.parametrize(
    ("top", "form", "pairs"),
    [
        ("", "{id}\t{}\t{}", PAIRS),
        ("", "{id},g{},d{}", CROSSING),
        ("", "{kind} g{} d{}", CROSSING),
        ("", "human,{kind},g{},g{}", PAIRS),
        ("", "{} {odd} {}", PAIRS),
        ("", "g{0},GENE{0},d{1}", CROSSING),
        ("", "g{},{kind},10{}", CROSSING),
        ("", "g{0},hub", CROSSING),
        ("target,weight,label\n", "g{},0.{},1", CROSSING),
        ("drug,target,source\n", "g{},d{},{kind}", CROSSING),
        ("#gene,evidence,disease\n", "g{},e{row},d{}", CROSSING),
        ("", "n{} n{} n1{odd}", PAIRS),
    ],
)
def test_otherwise_the_refusal_shows_the_rows_and_names_the_keys(top, form, pairs):
    with pytest.raises(InputError, match=r"data\.source and data\.target.*It starts:\n  \w+ \| "):
        load(top + text(pairs, form))


def test_a_marked_header_above_numbered_nodes_names_columns():
    content = "#id\tbait\tprey\n" + text(PAIRS, "{id}\t{}\t{}")
    assert_links(load(content, source="bait", target="prey"), PAIRS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "".join(f"{n} {(n + 1) % 20} {(n + 5) % 20}\n" for n in range(19, -1, -1)),
            "holds nodes too",
        ),
        ("a b\nb c\nc d e\nd a\n", "line 3: more cells.*adjlist"),
        ("source,target\na,b;c\nb,c\nc,a;b\n", "'a;b' may list several nodes"),
        ("source,target\na,x|y\nb,y|x\n", "may list several nodes"),
        ('a\tb\n"b\tc\nc\td\n"d\ta\n', "line 2: a quote opens a cell"),
        ('source,target,kind\na,b,"x\nb,c,y\nc,d,"z\n', "line 2: a quote opens a cell"),
        ('source,target\n"a,b\nb",c\nc,d\n', "runs over several lines"),
        ("0,1\n" + text(PAIRS + 1, "{},{}"), "pandas writes such a header.*data.header"),
        ("25 60\n" + text(7 * PAIRS + 100, "{} {}"), "may count the nodes and edges"),
        (text(PAIRS, "{} {} {odd}"), "column 3 holds only yes and no.*data.label=3"),
        ("source,target,label\na,b,0\nb,c,0\n", "its label is 0 or no in every row"),
        ("source,target,label\na,b,1\nb,c,\nc,d,0\n", "line 3: label should be 1 or 0"),
    ],
)
def test_no_edge_is_lost_or_invented_by_a_guess(content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("name", "yes", "no", "keys"),
    [
        ("label", "1", "-1", {}),
        ("is_edge", "yes", "no", {}),
        ("y", "1.0", "0.0", {}),
        ("Exists", "TRUE", "FALSE", {}),
        ("seen", "+1", "-1", {"label": "seen"}),
    ],
)
def test_rows_labelled_no_stay_in_order_with_weight_0(name, yes, no, keys):
    Path("e.csv").write_text(f"source,target,weight,{name}\nc,a,2,{no}\na,b,1,{yes}\nb,c,1,{no}\n")
    listed = graph_from(Path("e.csv"), "data.edges", Data(edges="e.csv", **keys))
    assert (listed.sources.tolist(), listed.weights.tolist()) == ([2, 0, 1], [0, 1, 0])


def test_other_columns_of_yes_and_no_are_told_or_declared():
    assert_links(load(text(PAIRS, "{} {} {odd}"), label=False), PAIRS)
    assert_links(load(text(PAIRS, "{} {} {odd}"), label=3), PAIRS[1::2])
    assert_links(load("% asym signed\n" + text(PAIRS, "{} {} -1").replace("-1", "1", 9)), PAIRS)
    dataset = load("source,target,kind,mutual\n" + text(PAIRS, "{},{},{kind},{odd}"))
    assert_links(dataset, PAIRS)
    assert "every row is an edge, unless data.label names one of: mutual" in dataset.notes


@pytest.mark.parametrize(
    ("top", "form"),
    [
        ("20 60\n", "{} {}"),
        ("20 120\n", "{} {}"),
        ("20 60\n", "{0} {1}\n{1} {0}"),
        ("20 60\n", "{} {} 2"),
    ],
)
def test_a_count_line_above_ids_with_gaps_is_no_edge(top, form):
    dataset = load(top + text(7 * PAIRS + 100, form))
    assert_links(dataset, 7 * PAIRS + 100)
    assert "line 1 counts the nodes and edges, and is no edge" in dataset.notes


def test_a_first_row_of_0_and_1_among_nodes_is_an_edge_and_is_told():
    dataset = load("0,1\n0,2\n1,2\n")
    assert dataset.edge_count == 3
    assert "line 1 is taken as an edge, unless data.header=true" in dataset.notes
    assert load("0,1,2\n0,2,0.5\n1,2,0.25\n").edge_count == 2


def test_held_out_edges_are_read_with_the_help_of_the_graphs_nodes():
    Path("test.txt").write_text(text([(user, user % 12) for user in range(15)], "g{},d{},4.5"))
    dataset = load(text(CROSSING, "g{},d{},2.5"), test_edges="test.txt")
    assert (dataset.roles > 0).sum() == 15
    assert "data.test_edges: not used: column 3" in dataset.notes


def test_nodes_in_a_column_beyond_the_named_ends_are_told():
    notes = load("a pp b c\nb pp c a\n", source=1, target=3, header=False).notes
    assert "column 4 holds nodes too, but gives no edges" in notes
