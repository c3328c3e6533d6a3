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
from edgenoise.study.data.loading import load_dataset

EDGES = [("a", "b"), ("b", "c"), ("c", "d")]


def load(features, name="nodes.csv", edges=EDGES, **keys):
    if isinstance(features, str):
        Path(name).write_text(features)
    else:
        name = IN_MEMORY
    data = Data(edges=IN_MEMORY, features=name, **keys)
    return load_dataset(data, {"data.edges": edges, "data.features": features})


@pytest.mark.parametrize(
    ("features", "name"),
    [
        ("id,x,y\nd,0,1\nc,1,1\nb,0.5,0\na,1,0\n", "n.csv"),
        ("Nodes;;\n\nx;Name;y\n0;d;1\n1;c;1\n0,5;b;0\n1;a;0\n;;\n", "n.csv"),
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


def test_a_pyg_graph_brings_its_features():
    graph = PygData(torch.eye(3).to_sparse(), torch.tensor([[0], [1]]))
    assert (
        load_dataset(Data(edges=IN_MEMORY), {"data.edges": graph}).features.toarray().trace() == 3
    )


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id,x\nA,1\nB,1\nC,0\nd,1\n", "describes 1 of the graph's 4 nodes.*'a'"),
        ("id,x\na,1\nb,1\nc,0\nb,0\n", "lists node 'b' twice"),
        ("id,x\na,1\nb,2\nc,3\nd,4\ne,5 kg\n", "line 6: '5 kg' is not a number"),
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
