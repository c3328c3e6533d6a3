import io
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity

from edgenoise import study
from edgenoise.models.links import ranking
from edgenoise.noise.pairs import unpack
from edgenoise.study import InputError
from edgenoise.study.config.keys import flatten
from edgenoise.study.data.dataset import LinkData, simple_edges
from edgenoise.study.tasks.links.predict import LinkPredictor
from edgenoise.study.tasks.links.splits import split_edges
from edgenoise.study.tasks.task import Hardware, Query, SavedModel
from support import (
    config_for,
    dense_adjacency,
    graph_of,
    random_edges,
    reports_of,
    small_graph,
    small_signals,
    task_of,
)

NAMES = np.array(["007", "7", "NA", "=1+1", *(f"node {n}" for n in range(36))])
EDGES = pd.DataFrame(NAMES[random_edges(40, 160)].T, columns=["source", "target"])
BLEND = np.array([0.7, 0.3, -0.4, 0.2, 1.1, 0.9, 0.5])
SHORT = {"train.iterations": 20, "train.eval_every": 5, "seeds": 2}


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    return study.run(SHORT, data=EDGES, out=tmp_path_factory.mktemp("links"))


def unlinked_scores(links):
    z = study.embed(links).set_index("node")
    scores = (z @ z.T).rename_axis(index="source", columns="target").stack()
    known = {
        *map(tuple, EDGES.values),
        *map(tuple, EDGES.values[:, ::-1]),
        *((n, n) for n in NAMES),
    }
    return scores.drop(list(known)).sort_values(ascending=False)


def test_embeddings_use_every_edge(links):
    graph, weights = (
        LinkData.load(links.path / "model/graph.npz"),
        np.load(links.path / "model/weights.npz"),
    )
    ones = (dense_adjacency(graph.edges, 40) + torch.eye(40)).numpy()
    a_hat = ones / np.sqrt(np.outer(ones.sum(0), ones.sum(0)))
    expected = a_hat @ (a_hat @ weights["weights.0"]).clip(0) @ weights["weights.1"]
    assert graph.edge_count == 160
    np.testing.assert_allclose(
        study.embed(links).set_index("node").loc[graph.ids], expected, atol=1e-5
    )


@pytest.mark.parametrize("count", [1, 25, 10_000])
def test_rankings_equal_brute_force_and_propose_no_known_edge(links, count, monkeypatch):
    monkeypatch.setattr(ranking, "LEAST_ROWS", 1)
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 40 * 7)
    expected = unlinked_scores(links)
    top, per_node = study.predict(links, top=count), study.predict(links, per_node=count)
    np.testing.assert_allclose(top.score, expected.iloc[::2].head(count), atol=1e-5)
    assert len(set(map(frozenset, top[["source", "target"]].values))) == len(top)
    best = expected.groupby("source").head(count)
    np.testing.assert_allclose(np.sort(per_node.score), np.sort(best), atol=1e-5)
    for table in (top, per_node):
        scores = table.set_index(["source", "target"]).score
        np.testing.assert_allclose(scores, expected[scores.index], atol=1e-5)


@pytest.mark.parametrize("header", ["", "source,target\n", "who,whom\n"])
def test_pairs_are_scored_in_the_order_given(links, header):
    Path("pairs.csv").write_text(header + "NA,007\n7,'=1+1\nNA,007\n")
    z, table = study.embed(links).set_index("node"), study.predict(links, pairs="pairs.csv")
    assert table.target.tolist() == ["007", "=1+1", "007"]
    assert table.score[1] == pytest.approx(z.loc["7"] @ z.loc["=1+1"], abs=1e-5)


def with_every_term(decoder, has_features=True):
    """The last four nodes have no edge."""
    ids = [*NAMES, *"abcd"]
    features = pd.DataFrame(np.random.default_rng(0).random((44, 30)) < 0.15).astype(int)
    loops = pd.DataFrame({"source": ids, "target": ids})
    data = {"edges": pd.concat([EDGES, loops])}
    if has_features:
        data |= {"features": features.add_prefix("f").assign(id=ids), "id": "id"}
    result = study.train(SHORT, data=data, model={"decoder": decoder})
    # As format 1 saved a model with all three keys.
    path = result.path / "model"
    np.savez(path / "weights.npz", **np.load(path / "weights.npz"), structure_weights=BLEND)
    description = json.loads((path / "model.json").read_text())
    description["config"]["model"] |= dict.fromkeys(("structure", "similarity", "isolation"), True)
    (path / "model.json").write_text(json.dumps(description))
    return result


@pytest.mark.parametrize("decoder", ["dot", "mlp"])
@pytest.mark.parametrize("has_features", [True, False])
def test_every_decoder_and_term_scores_as_its_formula(decoder, has_features, monkeypatch, caplog):
    monkeypatch.setattr(ranking, "LEAST_ROWS", 1)
    monkeypatch.setattr(ranking, "BLOCK_VALUES", 44 * 7)
    result = with_every_term(decoder, has_features)
    saved, graph = (
        np.load(result.path / "model/weights.npz"),
        LinkData.load(result.path / "model/graph.npz"),
    )
    z, links = study.embed(result).iloc[:, 1:].to_numpy(), dense_adjacency(graph.edges, 44).numpy()
    logits, degrees = z @ z.T, links.sum(0)
    if decoder == "mlp":
        hidden = 4 * (z[:, None] * z) @ saved["mlp.weights.0"] + saved["mlp.biases.0"]
        logits += (hidden.clip(0) @ saved["mlp.weights.1"] + saved["mlp.biases.1"])[:, :, 0]
    x = TfidfTransformer().fit_transform(graph.features).toarray() if has_features else np.eye(44)
    smoothed = (links + np.eye(44)) / np.sqrt(np.outer(degrees + 1, degrees + 1)) @ x
    terms = [
        logits,
        np.log1p(links @ links),
        np.sqrt(links / degrees.clip(1) @ links),
        np.add.outer(np.log1p(degrees), np.log1p(degrees)),
        cosine_similarity(x),
        cosine_similarity(smoothed),
        np.add.outer(1 * (degrees == 0), degrees == 0),
    ]
    expected = pd.DataFrame(np.dstack(terms) @ BLEND, graph.ids, graph.ids)
    unlinked = expected.where(links + np.eye(44) == 0).stack().dropna()
    for asked in ({"top": 30}, {"per_node": 3}, {"pairs": list(unlinked.index)}):
        scores = study.predict(result, **asked).set_index(["source", "target"]).score
        np.testing.assert_allclose(scores, unlinked[scores.index], atol=1e-4)
    best = study.predict(result, top=30)
    np.testing.assert_allclose(best.score, unlinked.nlargest(60).iloc[::2], atol=1e-4)
    assert (best.attrs["shortlist"], caplog.text) == (None, "")


def test_a_shortlist_is_announced_and_its_scores_are_whole(monkeypatch, caplog):
    result = with_every_term("mlp")
    monkeypatch.setattr("edgenoise.models.links.model.MLP_PAIRS", 0)
    monkeypatch.setattr("edgenoise.models.links.model.LEAST_MLP_SHORTLIST", 1)
    table = study.predict(result, per_node=3)
    assert (table.attrs["shortlist"], len(table)) == (12, 44 * 3)
    assert "ranks a shortlist" in caplog.text
    again = study.predict(result, pairs=table[["source", "target"]])
    np.testing.assert_allclose(table.score, again.score, atol=1e-4)


@pytest.mark.parametrize(("columns", "count"), [(700, 3), (1027, 16), (64, 1), (90, 90)])
def test_the_quick_choice_of_the_largest_equals_sorting(columns, count):
    scores = torch.randint(300, (50, columns), generator=torch.manual_seed(0)).float()
    best, places = ranking.largest(scores, count, in_order=True)
    assert torch.equal(best, scores.sort(descending=True).values[:, :count])
    assert torch.equal(best, scores.gather(1, places))
    assert {len(set(row)) for row in places.tolist()} == {count}


def test_an_unknown_node_is_named_and_costs_only_its_own_pair(links, caplog):
    Path("pairs.csv").write_text("NA,007\n7,07\n7,NA\n")
    table = study.predict(links, pairs="pairs.csv", explain=True)
    assert (table.target[1], table.score.isna().tolist()) == ("07", [False, True, False])
    assert "1 of the pairs have no score: the graph has no node '07'" in caplog.text
    with pytest.raises(InputError, match="no node 'x', and most pairs"):
        study.predict(links, pairs=[("7", "x"), ("y", "7"), ("7", "NA")])


def test_run_refits_on_all_edges_up_to_the_chosen_iteration(monkeypatch):
    from edgenoise.study.tasks.links.trainer import LinkTrainer

    seen, advance = [], LinkTrainer.advance

    def recording(self, first_iteration, rates):
        seen.append((self._graph.edges.size(1), rates[:, 0].tolist()))
        advance(self, first_iteration, rates)

    monkeypatch.setattr(LinkTrainer, "advance", recording)
    result = study.run(SHORT, {"noise.schedule": "random"}, data=EDGES)
    first = result.history.query("seed == 1")
    trained = [rate for edges, rates in seen if edges == 136 for rate in rates]
    assert seen[-1] == (160, trained[: first.iteration[first.val_auc.idxmax()]])
    unrefitted = study.train(SHORT, {"noise.schedule": "random"}, data=EDGES, out="split")
    assert unrefitted.test == result.test
    assert not study.embed(unrefitted).equals(study.embed(result))


@pytest.mark.parametrize(
    "model", [{"latent": 3, "leak": 0.1}, {"convolution": "chebyshev", "units": 2}]
)
def test_a_reloaded_graph_cae_gives_the_errors_that_training_reported(model):
    dataset = small_signals()
    table = pd.DataFrame(dataset.signals.values[:, :, 0]).add_prefix("sensor ")
    table.iloc[75, 2] = np.nan
    table.insert(0, "time", pd.date_range("2024", periods=80, freq="h").astype(str))
    data = {"edges": dataset.adjacency(), "signals": table}
    result = study.train(SHORT, data=data, model=model, seeds=1)

    table.tail(8).iloc[:, [0, *range(30, 0, -1)]].to_csv("test.csv", index=False)
    output = study.reconstruct(result, "test.csv")
    squares = (output.values.set_index("time") - table.tail(8).set_index("time")) ** 2
    assert np.nanmean(squares) == pytest.approx(result.test["mse"], rel=1e-4)
    np.testing.assert_allclose(
        output.sample_errors.set_index("time").mse, squares.mean(axis=1), rtol=1e-3
    )
    np.testing.assert_allclose(
        output.node_errors.set_index("node").mse, squares.mean()[table.columns[1:]], rtol=1e-3
    )
    assert output.values.columns.equals(pd.read_csv("test.csv").columns)
    assert study.embed(result, "test.csv").shape == (8, 1 + result.summary["model"]["code_size"])
    with pytest.raises(InputError, match="reconstructs signals"):
        study.predict(result, top=1)


def test_readings_without_names_are_refused_where_training_went_by_name():
    table = pd.DataFrame(small_signals().signals.values[:, :12, 0]).add_prefix("s")
    edges = list(zip(table.columns, table.columns[1:], strict=False))
    result = study.train(SHORT, data={"edges": edges, "signals": table}, seeds=1)
    with pytest.raises(InputError, match="no header"):
        study.reconstruct(result, table.to_numpy())


@pytest.mark.parametrize(
    "model",
    [
        {"name": "vgae"},
        {"name": "gnae", "decoder": "mlp", "tfidf": True, "structure": True, "similarity": True},
        {"encoder": "SAGEConv"},
    ],
)
def test_evaluation_and_predict_give_one_score_for_a_pair(model):
    graph = small_graph()
    config = config_for(graph, flatten({"model": model}) | {"split.protocol": "paper"})
    trainer = task_of(graph).trainer(config, [1, 2], Hardware(torch.device("cpu")))
    trainer.advance(0, np.full((5, 2), 0.2))
    outcomes = trainer.evaluate(4, np.zeros(2))[1]
    split = split_edges(graph, config.split, seed=2)
    known = replace(graph, edges=np.stack(unpack(split.train.numpy())))
    arrays = outcomes.export()
    pairs = np.stack(unpack(split.test.flatten().numpy()), 1)
    predicted = LinkPredictor(SavedModel(config, known, arrays)).predict(Query(pairs=pairs))
    np.testing.assert_allclose(predicted.score, outcomes.test["items"].ravel(), atol=1e-5)


@settings(max_examples=10)
@given(st.permutations(range(60)))
def test_relabelling_the_nodes_changes_no_score(order):
    graph, order = small_graph(), np.array(order)
    terms = {"model.structure": True, "model.similarity": True, "model.decoder": "mlp"}
    config, arrays = config_for(graph, terms), trained_arrays(tuple(terms.items()))
    relabelled = LinkData(
        [graph.ids[node] for node in order],
        simple_edges(*order.argsort()[graph.edges])[0],
        graph.features[order],
    )
    first, second = (
        LinkPredictor(SavedModel(config, each, arrays))
        .predict(Query(per_node=60))
        .set_index(["source", "target"])
        .score.sort_index()
        for each in (graph, relabelled)
    )
    # Where two ends have as many edges, their numbers say which the ranker reads first.
    degrees = pd.Series(graph_of(graph).degrees, graph.ids)
    differ = [degrees[a] != degrees[b] for a, b in first.index]
    pd.testing.assert_series_equal(first[differ], second[differ], atol=0.02)


@cache
def trained_arrays(settings):
    return dict(np.load(io.BytesIO(reports_of(small_graph(), dict(settings))[-1].model)))
