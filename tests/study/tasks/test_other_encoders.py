"""PyG's convolutions, and encoders of the user's own."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.nn import GAT, GCNConv

from edgenoise import study
from edgenoise.study import InputError
from edgenoise.study.data.dataset import LinkData
from support import QUICK, dense_adjacency, random_edges, reports_of, rows_of, run_cli, small_graph

GRAPH = small_graph()


class Stateful(torch.nn.Module):
    """Everything that could leak between seeds, iterations or launches."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.convolution = GCNConv(-1, out_channels, cached=True, bias=False)
        self.norm = torch.nn.BatchNorm1d(out_channels)
        self.last = torch.nn.LazyLinear(out_channels, bias=False)
        self.unused = torch.nn.Linear(2, 2)

    def forward(self, x, edge_index):
        z = self.convolution(torch.dropout(x, 0.3, self.training), edge_index)
        return self.last(self.norm(z))


class Remembering(Stateful):
    def forward(self, x, edge_index):
        return super().forward(x, vars(self).setdefault("first", edge_index))


class Spoiling(Stateful):
    def forward(self, x, edge_index):
        return super().forward(x.mul_(0.9), edge_index)


OWN = {"model.encoder": "python:Stateful"}, {"python:Stateful": Stateful}


def figures(settings, **job):
    reports = reports_of(GRAPH, OWN[0] | settings, encoders=OWN[1], **job)
    return reports, pd.DataFrame(rows_of(reports)).set_index(["seed", "iteration"])


def test_an_own_encoder_keeps_seeds_apart_resumes_exactly_and_leaves_the_generator_alone():
    before = torch.get_rng_state()
    reports, whole = figures({"seeds": [1, 2]})
    assert torch.equal(before, torch.get_rng_state())
    pd.testing.assert_frame_equal(figures({"seeds": [2]})[1], whole.loc[[2]], atol=1e-5)
    resumed = figures({"seeds": [1, 2]}, state=reports[0].state)[1]
    pd.testing.assert_frame_equal(resumed, whole.query("iteration > 2"), check_exact=True)
    seldom = figures({"seeds": [1, 2], "train.eval_every": 6})[1]
    pd.testing.assert_frame_equal(seldom, whole.query("iteration == 6"), check_exact=True)


def test_an_own_encoder_sees_each_iterations_noisy_graph_and_no_held_out_edge():
    seen = []

    class Watching(Stateful):
        def forward(self, x, edge_index):
            if self.training and torch.is_grad_enabled():
                seen.append(frozenset(map(tuple, edge_index.T.tolist())))
            assert self.convolution._cached_edge_index is None
            return super().forward(x, edge_index)

    settings = OWN[0] | {"seeds": 1, "noise.kind": "drop", "noise.rate": 0.1}
    rows_of(reports_of(GRAPH, settings, encoders={"python:Stateful": Watching}))
    assert [len(edges) for edges in set(seen)] == [2 * (170 - 17)] * 6
    assert len(frozenset.union(*seen)) <= 2 * 170
    assert all((b, a) in seen[0] for a, b in seen[0])


@pytest.mark.parametrize(
    ("model", "encoder"),
    [
        ("gae", "SAGEConv"),
        ("vgae", "GATConv(heads=4)"),
        ("arge", "ginconv"),
        ("arvge", "ChebConv(K=2)"),
        ("gae", "APPNP(K=3, alpha=0.1)"),
        ("gae", "GCN2Conv(alpha=0.1)"),
        ("gae", "EdgeConv"),
        ("gae", "MixHopConv"),
        ("gae", "FiLMConv"),
        ("gae", "GCNConv(cached=True)"),
    ],
)
def test_each_family_of_convolution_learns(model, encoder):
    settings = {"model.name": model, "model.encoder": encoder, "noise.rate": 0, "seeds": 1}
    settings |= {"train.iterations": 30, "train.lr": 0.01}
    losses = [row["loss"] for row in rows_of(reports_of(GRAPH, settings))]
    assert losses[-1] < 0.97 * losses[0]


def test_a_convolutions_saved_embedding_is_that_of_the_whole_graph():
    result = study.train(QUICK, {"model.encoder": "GCNConv", "model.layers": 1})
    graph, saved = (
        LinkData.load(result.path / "model/graph.npz"),
        np.load(result.path / "model/weights.npz"),
    )
    ones = dense_adjacency(graph.edges, graph.nodes).numpy() + np.eye(graph.nodes)
    weight, bias = (saved[f"module.layers:0:convolution:{name}"] for name in ("lin:weight", "bias"))
    projected = graph.features @ saved["projection"] @ weight.T
    expected = ones / np.sqrt(np.outer(ones.sum(0), ones.sum(0))) @ projected + bias
    np.testing.assert_allclose(study.embed(result).iloc[:, 1:], expected, atol=1e-5)


@pytest.mark.slow
def test_own_encoders_are_searched_on_ray_and_predict_without_their_code(monkeypatch):
    Path("lib").mkdir()
    Path("lib/my_encoders.py").write_text(
        "from torch_geometric.nn import GraphSAGE\n"
        "def local(in_channels, out_channels): return GraphSAGE(in_channels, 8, 2, out_channels)"
    )
    monkeypatch.syspath_prepend("lib")
    from my_encoders import local

    space = {"model.encoder": ["gcn", "SAGEConv", local, partial(GAT, heads=2)]}
    settings = QUICK | {"resources.concurrency": 2, "search.confirm": 0, "noise.rate": 0}
    result = study.run(settings, search={"space": space}, data=random_edges(40, 160), out="out")
    names = ["gcn", "SAGEConv", "python:local", "python:GAT(heads=2)"]
    assert sorted(result.trials["model.encoder"]) == sorted(names)
    assert set(result.trials.status) == {"complete"}
    study.train(QUICK, {"model.encoder": local}, out="own")
    assert len(run_cli("predict", "own", "--top", 5).stdout.splitlines()) == 6
    with pytest.raises(InputError, match="Pass it from Python again"):
        study.run("own")


def test_edited_code_does_not_resume_the_old_study():
    edits = [
        lambda z, gate, training: z,
        lambda z, gate, training: -z,
        lambda z, gate, training: z + gate * z.relu(),
        lambda z, gate, training: z + gate * z.tanh(),
        lambda z, gate, training: z if training else 2 * z,
        lambda z, gate, training: z.detach() + gate,
    ]

    def folder_of(edit):
        class Encoder(Stateful):
            def forward(self, x, edge_index):
                gate = self.unused.bias[0] - self.unused.bias[0].detach()
                return edit(super().forward(x, edge_index), gate, self.training)

        plan = study.dry_run(QUICK, {"model.encoder": Encoder})
        return re.search("Folder: (.*)", plan)[1]

    assert folder_of(edits[0]) == folder_of(edits[0])
    assert len(set(map(folder_of, edits))) == len(edits)


def test_a_buffer_may_be_reassigned_and_a_variational_encoder_may_return_a_pair():
    class Counting(Stateful):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)
            self.register_buffer("steps", torch.ones(()))

        def forward(self, x, edge_index):
            z = super().forward(x, edge_index) / self.steps
            self.steps = self.steps + self.training
            return z.chunk(2, 1)

    model = {"name": "vgae", "encoder": Counting}
    result = study.train(QUICK, {"train.select": "last"}, model=model)
    assert np.load(result.path / "model/weights.npz")["module.steps"] == 1 + 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.encoder": "SAGEConf"}, "Did you mean SAGEConv"),
        ({"model.encoder": "GATConv(heads=open('x'))"}, "Python literals"),
        ({"model.encoder": "ChebConv"}, "missing 1 required .* 'K'"),
        ({"model.encoder": lambda in_channels, out_channels: GCNConv(-1, 5)}, r"\(6, 5\) where"),
        ({"model.encoder": Remembering}, "remembers an earlier call"),
        ({"model.encoder": Spoiling}, "changes x in place"),
        ({"model.encoder": Stateful(3, 3)}, "Pass its class"),
        ({"model.encoder": Stateful, "model.hidden": 64}, "takes no hidden_channels"),
        ({"model.encoder": "SAGEConv", "model.name": "gnae"}, "model.encoder has no effect"),
        ({"model.decoder": "mlp", "train.loss": "dense"}, "Set train.loss=sampled"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(settings, message):
    with pytest.raises(InputError, match=message):
        study.dry_run(QUICK, settings)


def test_an_encoder_in_double_precision_trains_as_in_single():
    class Double(Stateful):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).double()

    single, double = (
        rows_of(reports_of(GRAPH, OWN[0], encoders={"python:Stateful": each}))
        for each in (Stateful, Double)
    )
    assert single == double != []


def test_an_encoder_with_too_few_rows_for_the_whole_graph_is_an_error():
    class Short(Stateful):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index)[:10]

    (report,) = reports_of(GRAPH, OWN[0], encoders={"python:Stateful": Short})
    assert f"gives 10 rows for {GRAPH.nodes} nodes" in report.error
