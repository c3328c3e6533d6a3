import gzip
import json
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from scipy import sparse
from torch_geometric.data import Data as PygData

from edgenoise.study import InputError
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links
from support import random_edges

NAMES = [
    ("Ann Lee", "007"),
    ("007", "7"),
    ("7", "NA"),
    ("NA", "Ann Lee"),
    ("#tag", "7"),
    ("Zoë", "NA"),
]
NUMBERS = [(str(a), str(b)) for a, b in random_edges(12, 30).T]
MATRIX = sparse.coo_array((np.ones(30), random_edges(12, 30)), shape=(12, 12))


def load(source, /, **keys):
    if isinstance(source, str):
        return load_links(Data(edges=source, **keys), {})
    return load_links(Data(edges=IN_MEMORY, **keys), {"data.edges": source})


def from_text(text, **keys):
    Path("edges.csv").write_bytes(text.encode())
    return load("edges.csv", **keys)


def links(dataset):
    return {frozenset(dataset.ids[end] for end in pair) for pair in dataset.edges.T}


def lines(pairs, form):
    return "".join(form.format(*pair, row=row) for row, pair in enumerate(pairs))


@pytest.mark.parametrize("pairs", [NAMES, NUMBERS])
@pytest.mark.parametrize(
    ("top", "form"),
    [
        ("", "{},{}\n"),
        ("source,target\n", "{},{}\n"),
        ("\ufeffSOURCE;Target\r\n", "{};{}\r\n"),
        ("from\tto\r", "{}\t{}\r"),
        ("node_1|node_2\n", "{} | {}\n\n"),
        ("My links, as of May\n\nsource,target,weight\n", "{},{},2\n,,\n"),
        ("Links;;\n;;\nsource;target;weight\n", "{};{};0,5\n"),
        ("sep=;\nsource;target\n", "{};{}\n"),
        (",source,target\n", "{row},{},{}\n"),
        ("Id,Type,Target,Source\n", "{row},Directed,{},{}\n"),
        ("# made by hand\n% really\n", '"{}", "{}"\n'),
        ("source,target,,\n", "{},{},,\n"),
        ('"from" "to"\n', '"r{row}" "{}" "{}"\n'),
        ("# id,source,target\n", "e{row},{},{}\n"),
        ("#\tsource\ttarget\n", "{row}\t{}\t{}\n"),
        ("", "source,target\n{},{}\n"),
        ("```\n| source | target |\n|---|---|\n", "| {} | {} |\n"),
        ("Source,Target,Label\n", "{},{},{row}\n"),
    ],
)
def test_text_as_people_save_it_gives_the_clean_files_graph(pairs, top, form):
    dataset = from_text(top + lines(pairs, form))
    assert links(dataset) == set(map(frozenset, pairs))
    assert dataset.digest == from_text("source,target\n" + lines(pairs[::-1], "{},{}\n")).digest


@pytest.mark.parametrize(
    ("top", "form"),
    [
        ("", "   {}   {}   0.5\n"),
        ("", "{} {} 0,5\n"),
        ("", "{} {} {{'weight': 3, 'kind': 1}}\n"),
        ("#FromNodeId\tToNodeId\n", "{}\t{}\n#9\t9\n"),
        ("Edge list\nu v\n", "{} {}\n"),
        ("An edge list of my own making\n", "{} {}\n"),
        ("left,right\n", "{},{}\n"),
        (",0,1\n", "{row},{},{}\n"),
        ("Unnamed: 0,left,right\n", "{row},{},{}\n"),
        ("% sym unweighted\n% 30 12 12\n", "{} {}\t1\t1200\n"),
        ("", "{} {}\t\n"),
        ("12 30\n", "{} {}\n"),
        ("%%MatrixMarket matrix coordinate real general\n12 12 30\n", "{} {} 1\n"),
        ("", "{}.0,{}\n"),
        ("", "{} knows {}\n"),
        ("", "{}.000e+00 {}.000e+00\n"),
    ],
)
def test_numbered_nodes_need_no_usual_header(top, form):
    assert links(from_text(top + lines(NUMBERS, form))) == set(map(frozenset, NUMBERS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("actor,film\na,b\nb,c\n", "line 1: is 'actor', 'film' a header or an edge.*data.header"),
        ("source,target\na,b\n\nc,\n", "line 4: an edge needs two nodes"),
        ("source,target\na,b\nLee, Ann,b\nb,c\n", "line 3: more cells"),
        ("a\nb\n", "one column"),
        ("source,target\n", "a header but no edges"),
        ("\n\n", "holds no data"),
        ('source,target\n"a,b\nb,c\n', "separators and quotes"),
        (lines(NUMBERS, "{row},{},{}\n"), "row numbers or nodes"),
        ("from to\n" + lines(NUMBERS, "{row} {} {}\n"), "row numbers or nodes"),
        (lines(NUMBERS, "2024-05-01,{},{}\n"), "share no node.*data.source"),
        (lines(NUMBERS, "({}, {})\n"), "brackets"),
        (lines(NUMBERS, "{} {}\n") + "30 rows\n", "line 31: '30', 'rows' is no edge"),
        ("0,1,0,1\n1,0,1,0\n" * 4, "adjacency matrix, but that would be square"),
        ("0,inf,2,inf,1,3\n" * 6, "'inf' is not a number"),
    ],
)
def test_an_ambiguous_or_broken_file_gives_its_cause(text, message):
    with pytest.raises(InputError, match=f"edges.csv.*{message}"):
        from_text(text)


def test_the_header_and_the_columns_can_be_declared():
    assert [from_text("actor,film\na,b\nb,c\n", header=h).edge_count for h in (True, False)] == [
        2,
        3,
    ]
    text = "year,actor,film\n1,a,b\n1,b,c\n"
    for ends in (
        {"source": "Actor", "target": "film"},
        {"source": "2", "target": "3", "header": True},
    ):
        assert links(from_text(text, **ends)) == {frozenset("ab"), frozenset("bc")}
    with pytest.raises(InputError, match="Did you mean film"):
        from_text(text, source="actor", target="flim")


def test_what_is_dropped_is_told_and_a_node_with_only_a_loop_stays():
    dataset = from_text("source,target,weight,kind\na,b,2,x\nb,a,2,x\nc,c,1,x\na,d,0,x\n")
    assert (dataset.ids, dataset.edge_count) == (["a", "b", "c", "d"], 1)
    told = "\n".join(dataset.notes)
    for fact in (
        "loops dropped: 1",
        "merged: 1",
        "weight 0 dropped: 1",
        "not used: kind",
        "weights not",
    ):
        assert fact in told


def test_ids_that_look_like_slips_stay_and_are_told():
    assert from_text("1.1,1.10\n1.10,2.0\n2.0,1.1\n").ids == ["1.1", "1.10", "2.0"]
    assert "such as 'NA': 1" in from_text(lines(NUMBERS, "{},{}\n") + "3,NA\n").notes[0]
    assert "differ only in case" in from_text("source,target\nAnn,Bo\nann,Bo\n").notes[0]


def test_a_label_of_yes_or_no_says_what_is_an_edge():
    assert links(from_text("source,target,label\na,b,True\nb,c,False\n")) == {frozenset("ab")}


@pytest.mark.parametrize("text", ["0,1,0\n1,0,1\n0,1,0\n", ",0,1,2\n0,,1,\n1,1,,2\n2,,2,\n"])
def test_a_small_matrix_is_no_edge_list(text):
    assert links(from_text(text)) == {frozenset("01"), frozenset("12")}


def test_a_graph_objects_attributes_can_be_named():
    graph = nx.Graph([("a", "b", {"year": 2020}), ("b", "c", {"year": 2019})])
    assert load(graph, time="year").times.tolist() == [2020, 2019]
    with pytest.raises(InputError, match="no edge attribute 'date'"):
        load(graph, time="date")
    with pytest.raises(InputError, match="has no columns"):
        load(MATRIX, time="date")


@pytest.mark.parametrize(("name", "fix"), [("e.csv.zip", "Unpack it"), ("e.h5", "as a CSV")])
def test_a_format_that_is_not_read_says_so(name, fix):
    Path(name).write_bytes(b"\0")
    with pytest.raises(InputError, match=fix):
        load(name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.json", '[{"source": 1, "target": 2}]', "not node-link JSON"),
        ("g.json", '{"nodes": [1, 2], "edges": [[1, 2]]}', "not node-link JSON"),
        ("g.json", '{"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 1}]}', "no node"),
        ("g.jsonl", '{"source": 1, "target": 2}\n' * 3, "JSON. Save a CSV table"),
    ],
)
def test_text_that_is_no_table_says_what_it_is(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name)


ADJACENCY = nx.to_pandas_adjacency(nx.Graph(NAMES))
NUMBERED = nx.convert_node_labels_to_integers(nx.Graph(NAMES), label_attribute="name")
FRAME = pd.DataFrame(NAMES * 2, columns=["source", "target"])
WRITERS = {
    "e.csv.gz": lambda path: Path(path).write_bytes(
        gzip.compress(FRAME.to_csv(index=False).encode())
    ),
    "e.parquet": FRAME.to_parquet,
    "e.XLSX": lambda path: FRAME.to_excel(
        Path(path), startrow=2, startcol=1, index=False, engine="openpyxl"
    ),
    "e.graphml": lambda path: nx.write_graphml(nx.MultiDiGraph(NAMES * 2), path),
    "e.gml": lambda path: Path(path).write_text(
        "\n".join(nx.generate_gml(nx.MultiGraph(NAMES * 2))).replace("multigraph 1", "")
    ),
    "e.net": lambda path: nx.write_pajek(nx.MultiDiGraph(NAMES * 2), path),
    "e.adjlist": lambda path: nx.write_adjlist(nx.Graph(NAMES), path, delimiter="\t"),
    "e.sif": lambda path: Path(path).write_text(lines(NAMES, "{}\tbinds to\t{}\n")),
    "e.gexf": lambda path: nx.write_gexf(nx.MultiDiGraph(NAMES * 2), path),
    "e.json": lambda path: Path(path).write_text(json.dumps(nx.node_link_data(nx.Graph(NAMES)))),
    "d3.json": lambda path: Path(path).write_text(
        json.dumps(
            {
                "nodes": [attributes for _, attributes in NUMBERED.nodes(data=True)],
                "links": [{"source": a, "target": b} for a, b in NUMBERED.edges],
            }
        )
    ),
    "igraph.graphml": lambda path: nx.write_graphml(nx.relabel_nodes(NUMBERED, "n{}".format), path),
    "indexed.parquet": FRAME.set_axis(["a", "b"], axis=1).rename("e{}".format).to_parquet,
    "truth.csv": ADJACENCY.astype(bool).to_csv,
    "beside.csv": lambda path: ADJACENCY.to_csv(path, header=False),
    "labelled.csv": lambda path: nx.to_pandas_adjacency(nx.Graph(NAMES)).iloc[::-1].to_csv(path),
    "headed.csv": lambda path: nx.to_pandas_adjacency(nx.Graph(NAMES)).to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_with_names(name):
    WRITERS[name](name)
    assert links(load(name)) == set(map(frozenset, NAMES))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.mtx", scipy.io.mmwrite),
        ("m.mat", lambda path, m: scipy.io.savemat(path, {"net": m, "labels": np.arange(12)})),
        ("m.mat", lambda path, m: scipy.io.savemat(path, {"Problem": {"A": m, "name": "x"}})),
        ("m.npy", lambda path, m: np.save(path, np.c_[*m.coords, m.data])),
        ("m.npz", lambda path, m: np.savez(path, edges=m.coords, x=np.eye(12))),
        ("r.csv", lambda path, m: pd.DataFrame(m.toarray()).add_prefix("X").to_csv(path)),
        ("m.npz", sparse.save_npz),
        ("m.npy", lambda path, m: np.save(path, m.toarray())),
        ("pairs.npz", lambda path, m: np.savez(path, edge_index=m.coords, names=np.array([{}]))),
        ("m.txt", lambda path, m: np.savetxt(path, m.toarray())),
        ("m.csv", lambda path, m: pd.DataFrame(m.toarray()).to_csv(path)),
    ],
)
def test_formats_with_numbers(name, write):
    write(name, MATRIX)
    dataset = load(name)
    assert dataset.edges.tolist() == random_edges(12, 30).tolist()
    assert dataset.ids[0] == ("1" if name == "m.mtx" else "0")


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame(random_edges(12, 30).T.astype(float)),
        random_edges(12, 30),
        random_edges(12, 30).T.tolist(),
        pd.DataFrame(NUMBERS, columns=["source", "target"]).assign(n=5).set_index("source"),
        pd.DataFrame([(a, f" {b}") for a, b in NUMBERS] + [(None, None)]),
        set(NUMBERS),
        nx.Graph(NUMBERS).edges,
        MATRIX,
        MATRIX.toarray(),
        pd.DataFrame(MATRIX.toarray()),
        nx.from_scipy_sparse_array(MATRIX),
        PygData(edge_index=torch.tensor(random_edges(12, 30)), num_nodes=12),
    ],
)
def test_objects(source):
    assert links(load(source)) == set(map(frozenset, NUMBERS))


def test_matrix_market_from_windows():
    text = "\ufeff%%MatrixMarket matrix coordinate pattern general\r\n3 3 1\r\n1 3\r\n"
    Path("m.mtx").write_bytes(text.encode())
    assert links(load("m.mtx")) == {frozenset("13")}


def test_a_file_with_several_graphs_asks_which():
    scipy.io.savemat("m.mat", {"old": np.eye(5), "new": MATRIX})
    with pytest.raises(InputError, match=r"holds old, new\. Set data\.part"):
        load("m.mat")
    assert load("m.mat", part="new").edge_count == 30


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize(
    "name", ["g.pkl", "g.npy", "g.npz", "g.mat", "g.csv", "g.parquet", "g.xlsx", "g.gml"]
)
def test_no_file_is_unpickled_and_a_damaged_one_is_named(name):
    with Path(name).open("wb") as file:
        np.save(file, np.array([Trap()])) if name == "g.npy" else pickle.dump(Trap(), file)
    with pytest.raises(InputError, match=name):
        load(name)
    assert not Path("unpickled").exists()


GEXF = """<gexf xmlns="{0}" xmlns:viz="{0}/viz" version="1.3"><graph defaultedgetype="directed">
<nodes><node id="a"><viz:color hex="#FF7700"/></node><node id="b"/><node id="c"/><node id="d"/>
</nodes><edges><edge source="a" target="b" type="undirected"/><edge source="a" target="c"/>
</edges></graph></gexf>"""
VERTICES = '*Network n\n% by hand\n*Vertices 4\n1 "a" 0.1 0.2\n2 b\n3 "c"\n4 "d"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.sif", "a pp b c\nd\n"),
        ("g.sif", "source\tinteraction\ttarget\na\tpp\tb\t\n\nc\tpd\ta\nd\n"),
        ("g.adjlist", "#made.py -x\n# GMT Monday\n# \na b c\nb\nd\n"),
        ("g.adjlist", "a: b, c\nd:\n"),
        ("g.net", VERTICES + "*Edgeslist\n1 2 3\n"),
        ("g.txt", VERTICES + '*Arcs :1 "likes"\n1 2 0.5 c Blue\n*Edges\n3 1\n'),
        ("g.paj", VERTICES + "*Edges\n1 2\n1 3\n\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n"),
        ("g.net", VERTICES + "*Matrix\n0 1 1 0\n" + "0 0 0 0\n" * 3),
        ("g.gexf", GEXF.format("http://www.gexf.net/1.3")),
        ("g.gexf", GEXF.format("http://gexf.net/1.3")),
    ],
)
def test_formats_that_list_several_neighbours_and_lone_nodes(name, text):
    Path(name).write_text(text)
    dataset = load(name)
    assert (dataset.ids, links(dataset)) == (list("abcd"), {frozenset("ab"), frozenset("ac")})


@pytest.mark.parametrize("vertices", ["", '1 "x"\n2 "x"\n'])
def test_pajek_vertices_without_distinct_labels_keep_their_numbers(vertices):
    dataset = from_text(f"*vertices 3 1\n{vertices}*edges\n1 2\n")
    assert (dataset.ids, links(dataset)) == (["1", "2", "3"], {frozenset("12")})


@pytest.mark.parametrize("top", ["%%matrixmarket {}\n3 3 2", "%MatrixMarket {}\n% made\n3 2"])
def test_matrix_market_headers_as_collections_write_them(top):
    Path("m.mtx").write_text(top.format("matrix coordinate pattern symmetric") + "\n2 1\n3 1")
    assert links(load("m.mtx")) == {frozenset("12"), frozenset("13")}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: vertices count from 1 to 2"),
        ("g.net", "*Vertices 2\n*Edges\na b\n", r"line 3: not what \*edges takes"),
        ("g.sif", "a pp b\nb c\n", "line 2: a line of SIF"),
        ("g.mtx", "3 3 1\n1 2\n", "lacks Matrix Market's first line"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3\n1 2\n", "its size"),
    ],
)
def test_a_broken_file_of_a_graph_format_gives_its_cause(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name)
