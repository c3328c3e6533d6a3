from dataclasses import replace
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
from edgenoise.study.data.dataset import LinkData
from edgenoise.study.data.loading import load_links
from edgenoise.study.data.readers.features import features_from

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
        ('id,v\nd,"0.0, 1.0"\nc,"[1, 1]"\nb,[0.5 0. ]\na,1;0\n', "n.csv"),
        (
            pd.DataFrame({"v": list(np.array([[0, 1], [1, 1], [0.5, 0], [1, 0]]))}, list("dcba")),
            None,
        ),
        ("id,x,y\nd,0,True\nc,1,TRUE\nb,.5,false\na,1,False\n", "n.csv"),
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
        ("id,v\na,.1 .2\nb,.3 .4\nc,.5\nd,.6 .7\n", "line 4: v should hold 2 numbers"),
        ("id,x\n", "a header but no rows"),
        (np.eye(4), "4 rows without ids"),
        (np.full((4, 2), np.nan), "finite numbers"),
    ],
)
def test_features_that_cannot_be_joined_or_read_say_why(features, message):
    with pytest.raises(InputError, match=message):
        load(features)


@pytest.mark.parametrize("dtype", [bool, "boolean", "bool[pyarrow]", object])
def test_a_boolean_column_is_one_sparse_feature(dtype):
    frame = pd.DataFrame({"x": [True, False, False, False]}, list("abcd"), dtype=dtype)
    assert load(frame).features.toarray().tolist() == [[1], [0], [0], [0]]


TRAINED = "id,income,town,bio\na,100,Ely,p\nb,300,ely,q\nc,NA,Rye,r\nd,200,Rye,s\n"


def test_a_saved_transform_encodes_a_later_table_as_it_did_the_first():
    dataset = load(TRAINED)
    with Path("graph.npz").open("wb") as file:
        dataset.save(file)
    saved = LinkData.load(Path("graph.npz"))
    assert (saved.feature_transform, saved.digest) == (dataset.feature_transform, dataset.digest)
    Path("later.csv").write_text("town,id,extra,income\nRYE,e,1,400\nYork,f,2,\n")
    later = features_from(Path("later.csv"), ["e", "f"], Data(edges="x"), saved.feature_transform)
    assert later.ids == ["e", "f"]
    np.testing.assert_allclose(later.matrix.toarray(), [[8**0.5, 0, 1], [0, 0, 0]], rtol=1e-6)


def test_the_transform_is_no_part_of_the_digest_and_old_files_lack_it():
    dataset = load(TRAINED)
    assert replace(dataset, feature_transform=None).digest == dataset.digest
    with Path("graph.npz").open("wb") as file:
        dataset.save(file)
    with np.load("graph.npz") as saved:
        np.savez("old.npz", **{name: saved[name] for name in saved if name != "feature_transform"})
    assert LinkData.load(Path("old.npz")).feature_transform is None


def test_later_musae_lists_keep_the_first_files_columns():
    transform = load('{"a": [7, 3], "b": [5], "c": [], "d": [3]}', "n.json").feature_transform
    Path("later.json").write_text('{"e": [7, 9]}')
    later = features_from(Path("later.json"), ["e"], Data(edges="x"), transform)
    assert later.matrix.toarray().tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (pd.DataFrame({"id": ["a"], "income": [1]}), "lacks 'town'"),
        (pd.DataFrame({"id": ["a"], "income": ["high"], "town": "Ely"}), "'high' is not a number"),
        (np.eye(3), "the form that the model was trained on"),
    ],
)
def test_a_later_table_that_does_not_fit_the_transform_says_why(later, message):
    with pytest.raises(InputError, match=message):
        features_from(later, ["a"], Data(edges="x"), load(TRAINED).feature_transform)


@pytest.mark.parametrize(
    "cells",
    [
        ["x|y", "Y", "y | z|x", None],
        ["x;y", "y", "y;z;x", None],
        ["x, y", "y", "y, z, x", None],
        ["['x', 'y']", "['y']", "['y', 'z', 'x']", "[]"],
        ["1|2", "2", "2|3|1", None],
        [["x", "y"], ["y"], ["y", "z", "x"], []],
    ],
)
def test_a_list_in_a_cell_gives_a_feature_for_each_item(cells):
    features = load(pd.DataFrame({"tags": cells}, list("abcd"))).features
    assert features.toarray().tolist() == [[1, 1, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "cells", [["Caf\xe9", "Cafe\u0301", "Tea", "tea"], ["Ely, UK", "Ely, UK", "Rye, UK", "Rye, UK"]]
)
def test_a_category_is_one_in_any_unicode_form_and_with_a_comma(cells):
    features = load(pd.DataFrame({"kind": cells}, list("abcd"))).features
    assert features.toarray().tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 0.5, 1e-30, 0], [1, 0.5, 0, 0]), ([4e-30, 2e-30, 1e-30, 0], [1, 0.5, 0.25, 0])],
)
def test_no_row_is_too_small_to_square(values, expected):
    features = load(pd.DataFrame({"p": values}, list("abcd"))).features
    assert features.toarray().ravel().tolist() == expected


def test_a_refusal_shows_the_notes_that_explain_it():
    with pytest.raises(InputError, match=r"(?s)describes 1 of.*noted:.*differ only in case"):
        load("id,x\na,1\n", edges=[("a", "A"), ("A", "b")])


def test_ids_join_in_any_unicode_form():
    features = load("id,x\nZoe\u0308,1\na,0.5\n", edges=[("a", "Zo\xeb")]).features
    assert features.toarray().tolist() == [[1], [0.5]]
