import shutil

import numpy as np
import pytest
from torch_geometric.datasets import Planetoid

from edgenoise import study
from edgenoise.study.data.named import IMAGE_SETS, LINK_SETS
from support import DATA, needs_data

pytestmark = needs_data


@pytest.mark.parametrize(("name", "counts"), [("Cora", (2708, 5278)), ("CiteSeer", (3327, 4552))])
def test_citation_graphs_equal_pygs(name, counts, tmp_path):
    shutil.copytree(DATA / name / "raw", tmp_path / name / "raw")
    theirs, ours = Planetoid(tmp_path, name)[0], LINK_SETS[name.lower()]()
    assert (ours.nodes, ours.edge_count) == counts
    np.testing.assert_equal(ours.features.toarray(), theirs.x.numpy())
    assert set(map(tuple, ours.edges.T)) == {
        (a, b) for a, b in theirs.edge_index.T.tolist() if a > b
    }


def test_mnist_has_its_own_test_images():
    dataset = IMAGE_SETS["mnist"]()
    assert (dataset.signals.values.shape, dataset.signals.own_test) == ((60_000, 700, 1), 10_000)
    assert dataset.signals.values.mean() * dataset.signals.unit == pytest.approx(0.1307, abs=0.005)


@pytest.mark.parametrize(
    ("edges", "other", "counts"),
    [
        ("graphs/pubmed_edges.csv", {}, (19_717, 44_324, 0)),
        ("graphs/as20graph.txt", {}, (6_474, 12_572, 0)),
        ("graphs/USAir.txt", {}, (332, 2_126, 0)),
        ("graphs/PB.mat", {}, (1_222, 16_714, 0)),
        ("graphs/Router.mat", {}, (5_022, 6_258, 0)),
        ("graphs/chesapeake.mtx", {}, (39, 170, 0)),
        ("graphs/marvel-edges.csv", {}, (327, 9_891, 0)),
        ("graphs/marvel.graphml", {}, (327, 9_891, 0)),
        ("graphs/cora.npz", {}, (2_708, 5_278, 1_433)),
        ("graphs/cornell.cites", {"features": "graphs/cornell.content"}, (195, 283, 1_703)),
        (
            "graphs/chameleon_edges.csv",
            {"features": "graphs/chameleon_features.json"},
            (2_277, 31_371, 3_132),
        ),
        (
            "graphs/facebook_edges.csv",
            {"features": "graphs/facebook_features.json"},
            (22_470, 170_823, 4_714),
        ),
        ("signals/los_adj.csv", {"signals": "signals/los_speed.csv"}, (207, 1_313, 2_016)),
    ],
)
def test_users_files_load_with_their_counts_and_train(edges, other, counts):
    data = {key: DATA / name for key, name in (other | {"edges": edges}).items()}
    result = study.train(data=data, seeds=1, train={"iterations": 2}, progress=False)
    assert tuple(result.summary["data"].values())[:3] == counts
    assert result.trials.status.tolist() == ["complete"]


def test_gae_reaches_its_published_score_on_cora():
    settings = {"noise.rate": 0, "train.select": "last", "split.resample": True}
    assert study.train(None, settings, data="cora", seeds=3).test["auc"] == pytest.approx(
        0.91, abs=0.015
    )
