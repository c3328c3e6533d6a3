"""Suggestions for some nodes, their reasons, and next week's data."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study.cli import main
from edgenoise.study.errors import InputError
from support import QUICK, communities

SHORT = {"train.iterations": 20, "train.eval_every": 10, "resources.concurrency": 1, "seeds": 1}
PAIRS = np.random.default_rng(0).permutation(communities(600).T)
KNOWN = pd.DataFrame(np.char.add("n", PAIRS[150:].astype(str)), columns=["source", "target"])
FEATURES = pd.DataFrame({"id": [f"n{n}" for n in range(600)], "size": np.arange(600.0) % 7 * 10})
FEATURES["group"] = [f"g{n // 10}" for n in range(600)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = {"edges": KNOWN, "features": FEATURES}
    return study.train("links", SHORT, data=data, out=tmp_path_factory.mktemp("trained"))


def test_some_nodes_get_their_rows_of_the_whole_answer_in_the_order_given(trained, capsys):
    whole = study.predict(trained, per_node=10).set_index("source")
    Path("nodes.csv").write_text("Name,age\nn77,3\n\nn5,4\n")
    for nodes in (["n77", "n5"], "n77, n5", "nodes.csv", pd.Series(["n77", "absent", "n5"])):
        table = study.predict(trained, nodes=nodes).set_index("source")
        pd.testing.assert_frame_equal(table, whole.loc[["n77", "n5"]], atol=1e-4)
    top = study.predict(trained, nodes="n77,n5", top=4)
    np.testing.assert_allclose(top.score, whole.loc[["n77", "n5"]].score.nlargest(4), atol=1e-4)
    assert set(top.source) <= {"n77", "n5"}
    assert main(["predict", str(trained.path), "--nodes=n5", "--per-node=2", "--explain"]) == 0
    assert capsys.readouterr().out.startswith("source,target,score,probability,reasons\nn5,")
    with pytest.raises(InputError, match="no node 'absent'"):
        study.predict(trained, nodes="absent")


def test_a_ranked_pair_has_one_score_however_it_is_asked_for(trained):
    top = study.predict(trained, top=200)
    again = study.predict(trained, pairs=top[["target", "source"]].to_numpy())
    np.testing.assert_allclose(top.score, again.score, atol=1e-4)
    assert len(set(map(frozenset, top[["source", "target"]].values))) == 200


def test_the_reasons_name_shared_neighbours_and_the_probabilities_add_up(trained):
    table, graph = study.predict(trained, top=1500, explain=True), nx.from_pandas_edgelist(KNOWN)
    for source, target, text in table[["source", "target", "reasons"]].values:
        shared = nx.common_neighbors(graph, source, target)
        named = set(re.findall(r"\bn\d+", text))
        assert named <= shared
        assert len(named) == min(len(shared), 3)
        assert text.startswith(f"{len(shared)} shared") == bool(shared)
    hidden = set(map(frozenset, np.char.add("n", PAIRS[:150].astype(str))))
    found = sum(frozenset(pair) in hidden for pair in table[["source", "target"]].values)
    assert table.probability.sum() == pytest.approx(found, rel=0.3)


def test_the_same_graph_and_part_of_its_table_change_no_score(trained):
    expected = study.predict(trained, top=50)
    same = study.predict(trained, top=50, edges=KNOWN[::-1], features=FEATURES[::-1].head(20))
    pd.testing.assert_frame_equal(same, expected)


def test_new_nodes_are_placed_by_their_edges_or_their_features(trained, caplog):
    edges = pd.DataFrame({"source": ["new", "new", "bare"], "target": ["n10", "n11", "n0"]})
    features = pd.DataFrame({"id": ["alone", "new"], "size": [20, 0], "group": ["g33", "g1"]})
    table = study.predict(
        trained, nodes=["new", "alone"], per_node=3, edges=edges, features=features
    )
    assert (table.target.str[1:].astype(int) // 10).tolist() == [1] * 3 + [33] * 3
    assert not {"n10", "n11"} & set(table.target)
    assert "new nodes without features, given zeros: 1" in caplog.text


def test_without_features_a_new_node_follows_its_neighbours_or_the_model_says_that_it_cannot():
    edges = [("new", "n10"), ("new", "n11"), ("new", "n12")]
    result = study.train(SHORT, {"train.iterations": 100, "model.name": "gnae"}, data=KNOWN)
    assert (
        study.predict(result, nodes="new", per_node=2, edges=edges)
        .target.str.fullmatch(r"n1\d")
        .all()
    )
    with pytest.raises(InputError, match="trained without features"):
        study.predict(result, top=1, features=FEATURES)
    with pytest.raises(InputError, match=r"Train on the new one: edgenoise train DIR data\.edges"):
        study.predict(
            study.train(SHORT, {"model.encoder": "GCNConv"}, data=KNOWN), top=1, edges=edges
        )


@pytest.mark.parametrize("rates", [[0.01, 0.02], [1.0]])
def test_training_a_searched_folder_trains_its_winner(rates):
    space = {
        "noise.rate": rates,
        "model.name": ["gae", "gnae"],
        "model.hops": [2],
        "train.lr": [0.03],
    }
    searched = study.run(SHORT, search={"space": space, "confirm": 0}, data=KNOWN, out="searched")
    assert study.train("searched").test == searched.test
    again = study.train("searched", {"data.edges": KNOWN[:-99], "train.iterations": 10}, out="new")
    assert again.summary["data"]["edges"] == len(KNOWN) - 99
    assert (again.config["train"]["lr"], again.config["train"]["iterations"]) == (0.03, 10)
    assert [again.config[part] for part in ("model", "noise")] == [
        searched.config[part] for part in ("model", "noise")
    ]


def test_training_a_compared_folder_needs_one_cell():
    study.run(QUICK, {"compare.model.name": ["gae", "vgae"]}, out="both")
    with pytest.raises(InputError, match=r"compares model\.name"):
        study.train("both")
    for result in (study.train("both/model/1"), study.train("both", {"model.name": "vgae"})):
        assert result.config["model"]["name"] == "vgae"
