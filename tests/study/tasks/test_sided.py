"""Two-sided and directed graphs, from the study to its suggestions."""

import numpy as np
import pandas as pd
import pytest

from edgenoise import study
from edgenoise.study.errors import InputError
from support import QUICK

SHORT = QUICK | {"data.name": None, "train.loss": None, "seeds": 1}
KINDS = {"two-sided": {"bipartite": True}, "directed": {"directed": True}}


def random_pairs(nodes, count, seed=0):
    pairs = np.unique(np.random.default_rng(seed).integers(0, nodes, (count, 2)), axis=0)
    return pd.DataFrame(pairs[pairs[:, 0] != pairs[:, 1]], columns=["source", "target"])


def chain_of_groups(seed=0):
    """Each group of ten links to the next one, and never back."""
    group = np.arange(120) // 10
    is_edge = (group[:, None] + 1 == group) & (np.random.default_rng(seed).random((120, 120)) < 0.6)
    return pd.DataFrame(np.argwhere(is_edge), columns=["source", "target"])


def pair_list(table):
    return list(map(tuple, table[["source", "target"]].astype(int).to_numpy()))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings",
    [
        {"model.name": "gae", "noise.kind": "swap", "noise.schedule": "cosine"},
        {"model.name": "vgae", "noise.kind": "add", "model.decoder": "mlp"},
        {"model.name": "arge", "noise.kind": "drop", "noise.target": "removed"},
        {"model.name": "arvge", "noise.schedule": "adaptive"},
    ],
)
def test_every_model_suggests_exactly_the_pairs_that_could_be_edges(kind, settings):
    edges = random_pairs(20, 120)
    result = study.train(
        SHORT | settings | {"noise.rate": 0.3}, data={"edges": edges} | KINDS[kind]
    )
    possible = {(a, b) for a in range(20) for b in range(20) if a != b or kind == "two-sided"}
    for query in ({"top": 400}, {"per_node": 20}):
        assert sorted(pair_list(study.predict(result, **query))) == sorted(
            possible - set(pair_list(edges))
        )


@pytest.mark.parametrize("kind", KINDS)
def test_random_graphs_score_chance(kind):
    settings = SHORT | {"model.structure": True, "split.test": 0.3}
    summary = study.train(settings, data={"edges": random_pairs(600, 3000)} | KINDS[kind]).summary
    for scores in (summary["test"], *summary["baselines"].values()):
        assert scores.get("auc", 0.5) == pytest.approx(0.5, abs=0.045)
        assert scores["recall@10"] < 0.04  # chance is 10 in 600


@pytest.mark.parametrize("kind", KINDS)
def test_suggestions_point_the_right_way_whichever_side_asks(kind):
    result = study.train("links", SHORT, data={"edges": chain_of_groups()} | KINDS[kind])
    for side, column in (("sources", "source"), ("targets", "target")):
        table = study.predict(result, nodes=[35, 64], per_node=2, side=side)
        assert list(table[column].astype(int)) == [35, 35, 64, 64]
        assert all(a // 10 + 1 == b // 10 for a, b in pair_list(table))
        again = study.predict(result, pairs=table[["source", "target"]])
        np.testing.assert_allclose(again.score, table.score, atol=1e-4)
    assert study.embed(result).side.nunique() == 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_by_time_holds_out_the_latest_edges(kind):
    edges = chain_of_groups().sample(frac=1, random_state=0).reset_index(drop=True)
    settings = SHORT | {"model.structure": True, "split.test": 0.25, "split.val": 0.25}
    edges = edges[: len(edges) // 4 * 4]
    timed = {"edges": edges.assign(day=edges.index), "time": "day"}
    parts = np.split(np.arange(len(edges)), [len(edges) // 2, len(edges) // 4 * 3])
    given = dict(
        zip(("edges", "val_edges", "test_edges"), (edges.loc[p] for p in parts), strict=True)
    )
    by_time, by_files = (
        study.train(settings, data=data | KINDS[kind]).summary["baselines"]["three_steps"]
        for data in (timed, given)
    )
    assert by_time["recall@10"] == pytest.approx(by_files["recall@10"])


def test_each_side_may_have_its_own_features():
    edges = chain_of_groups()
    features = {
        key: pd.DataFrame({"id": ids, key: ids // 10}).astype({key: str})
        for key, ids in (("features", np.arange(110)), ("target_features", np.arange(10, 120)))
    }
    result = study.train("links", SHORT, data={"edges": edges, "bipartite": True} | features)
    assert result.test["recall@10"] > 0.9


def test_the_dense_loss_is_refused_with_a_reason():
    with pytest.raises(InputError, match=r"train\.loss=sampled"):
        study.train(
            SHORT | {"train.loss": "dense"}, data={"edges": chain_of_groups(), "directed": True}
        )


def test_a_refit_survives_noise_that_links_every_pair():
    edges = np.argwhere(np.random.default_rng(0).random((20, 20)) < 0.68)
    settings = SHORT | {"noise.rate": 0.7, "noise.target": "both"}
    result = study.run(settings, data={"edges": edges, "bipartite": True})
    assert 1.7 * len(edges) > 400
    assert result.summary["refit"] == "complete"
