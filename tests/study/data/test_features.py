from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data as PygData

from edgenoise.study import InputError
from edgenoise.study.config.loading import IN_MEMORY
from edgenoise.study.config.trial import Data
from edgenoise.study.data.loading import load_links

EDGES = [("a", "b"), ("b", "c"), ("c", "d")]


def load(features, name="nodes.csv", edges=EDGES, **keys):
    if isinstance(features, str):
        Path(name).write_text(features)
    else:
        name = IN_MEMORY
    data = Data(edges=IN_MEMORY, features=name, **keys)
    return load_links(data, {"data.edges": edges, "data.features": features})


@pytest.mark.parametrize(
    ("features", "name"),
    [
        ("id,x,y\nd,0,1\nc,1,1\nb,0.5,0\na,1,0\n", "n.csv"),
        ("Nodes;;\n\nx;Name;y\n0;d;1\n1;c;1\n0,5;b;0\n1;a;0\n;;\n", "n.csv"),
        ("id,x,y\n,cm,kg\nd,0,1\nc,1,1\nid,x,y\nb,.5,0\na,1,0\nTotal,2.5,2\n", "n.csv"),
        ('"x" "y"\n"d" 0 1\n"c" 1 1\n"b" .5 0\n"a" 1 0\n', "n.txt"),
        ("Unnamed: 0,id,x,y\n0,d,0,1\n1,c,1,1\n2,b,.5,0\n3,a,1,0\n", "n.csv"),
        ('{"d": [0, 1], "c": [1, 1], "b": [0.5, 0], "a": [1, 0]}', "n.json"),
        ({"d": [0, 1], "c": [1, 1], "b": [0.5, 0], "a": [1, 0]}, None),
        ("d 0 1\nc 1 1\nb .5 0\na 1 0\nz 1 1\n", "n.txt"),
        ("d\t0\t1\tcat\nc\t1\t1\tcat\nb\t.5\t0\tdog\na\t1\t0\tdog\n", "n.content"),
        (pd.DataFrame({"x": [0, 1, 0.5, 1], "y": [1, 1, 0, 0]}, index=list("dcba")), None),
        (pd.DataFrame({"x": [0, 1, 0.5, 1], "y": [1, 1, 0, 0], "who": list("dcba")}), None),
    ],
)
def test_features_join_by_id(features, name):
    assert load(features, name).features.toarray().tolist() == [[1, 0], [0.5, 0], [1, 1], [0, 1]]


def test_musae_lists_join_by_id():
    dataset = load('{"c": [7, 3, 3], "a": [7], "b": [], "z": [3]}', "n.json")
    assert dataset.features.toarray().tolist() == [[0, 1], [0, 0], [1, 1], [0, 0]]
    assert dataset.notes == (
        "nodes without features, given zeros: 1",
        "feature rows of unknown nodes dropped: 1",
    )


def test_numbers_categories_gaps_and_free_text_worked_by_hand():
    text = "id,income,visits,town,bio\na,100,0,Ely,p\nb,300,0,ely,q\nc,NA,0,Rye,r\nd,200,8,,s\n"
    dataset, root = load(text), 2**0.5
    expected = [[-root, 0, 1, 0], [root, 0, 1, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    np.testing.assert_allclose(dataset.features.toarray(), expected, atol=1e-6)
    assert "free text, not used: bio" in dataset.notes
    assert load(text, ignore=["Town", "visits"]).features.shape == (4, 1)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "rows", [np.eye(3), sparse.eye_array(3), torch.eye(3), "1.0,0,0\n0,1,0\n0,0,1\n"]
)
def test_rows_without_ids_go_to_numbered_nodes(first, rows):
    edges = [(first + 2, first + 1), (first + 1, first)]
    assert load(rows, edges=edges).features.toarray().tolist() == np.eye(3).tolist()


RING = [(node, node % 12 + 1) for node in range(1, 13)]
NODES = pd.DataFrame({"id": range(12, 0, -1), "x": np.arange(12, 0, -1) / 16})


@pytest.mark.parametrize(
    "features",
    [
        NODES.astype(float).to_csv(index=False),
        NODES.set_axis(range(1, 13)).to_csv(),
        NODES.rename(columns={"id": "user"}),
        NODES.set_index("id").x,
        NODES.iloc[::-1][["x"]].reset_index(drop=True).to_csv(header=False),
        NODES.iloc[::-1][["x"]].reset_index(drop=True),
        NODES.iloc[::-1][["x"]].reset_index(drop=True).to_csv(),
    ],
)
def test_numbered_nodes_get_their_own_rows(features):
    dataset = load(features, edges=RING)
    assert (16 * dataset.features.toarray()).tolist() == [[node] for node in range(1, 13)]


def test_a_parquet_index_holds_ids():
    NODES.set_index("id").rename_axis(None).to_parquet("n.parquet")
    dataset = load_links(Data(edges=IN_MEMORY, features="n.parquet"), {"data.edges": RING})
    assert (16 * dataset.features.toarray()).ravel().tolist() == list(range(1, 13))


def test_row_numbers_are_not_taken_for_ids_by_guess():
    text = NODES.rename(columns={"id": "gene"}).set_axis(range(1, 13)).to_csv()
    with pytest.raises(InputError, match=r"row numbers or column 'gene'\. Set data\.id"):
        load(text, edges=RING)
    assert load(text, edges=RING, id="gene").features[0, 0] == 1 / 16
    assert load(text, edges=RING, ignore="gene").features[0, 0] == 12 / 16
    with pytest.raises(InputError, match="count from 0 or 1"):
        load(np.eye(14), edges=RING)


def test_a_stray_word_among_numbers_is_pointed_out():
    with pytest.raises(InputError, match="line 13: '5 kg' is not a number"):
        load(NODES.to_csv(index=False).replace("0.0625", "5 kg"), edges=RING)


def test_a_pyg_graph_brings_its_features():
    graph = PygData(torch.eye(3).to_sparse(), torch.tensor([[0], [1]]))
    assert load_links(Data(edges=IN_MEMORY), {"data.edges": graph}).features.toarray().trace() == 3


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id,x\nA,1\nB,1\nC,0\nd,1\n", "describes 1 of the graph's 4 nodes.*'a'"),
        ("id,x\na,1\nb,1\nc,0\nb,0\n", "lists node 'b' twice"),
        ("id,x\na,1\nb,2\nc,3\nd,5%\n", "line 5: '5%' is not a number"),
        ("id;x\na;1,200.5\nb;$3\nc;2 100\nd;4\n", "line 2: '1,200.5' is not a number"),
        ("id,x\na,1\nb,0,5\nc,3\nd,4\n", "line 3: more cells"),
        (np.full((4, 2), "x"), "other than numbers"),
        (
            "id;x\na;1,200\nb;2\nc;3\nd;4\n",
            "line 2: '1,200' may hold a decimal comma or mark thousands",
        ),
        (np.eye(4), "4 rows without ids"),
        (np.full((4, 2), np.nan), "finite numbers"),
    ],
)
def test_features_that_cannot_be_joined_or_read_say_why(features, message):
    with pytest.raises(InputError, match=message):
        load(features)
