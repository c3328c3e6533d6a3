"""Without a GPU, the meta device stands in: it has shapes and no values, so a step that reads one
back, or whose shapes depend on one, fails there."""

import gc
import weakref
from contextlib import contextmanager
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from edgenoise import study
from edgenoise.models.ops import sparse, stepping
from edgenoise.models.ops.adjacency import Adjacency
from edgenoise.models.ops.kernels import PLAIN
from edgenoise.study.config.loading import preset_paths, read_request
from edgenoise.study.execution.ray.placement import GPU_SCRATCH_BYTES
from edgenoise.study.search.plan import make_plan
from edgenoise.study.tasks.task import PROCESS_BYTES, Hardware
from edgenoise.study.training.groups import SeedGroups
from support import (
    QUICK,
    config_for,
    loss_against,
    needs_data,
    packed,
    random_edges,
    reports_of,
    rows_of,
    small_graph,
    small_signals,
    task_of,
)

GRAPH, SIGNALS = small_graph(), small_signals()
RISING = {"noise.schedule": "linear", "noise.start": 0.1, "noise.rate": 0.5}
CAPTURED = [
    *[
        (GRAPH, RISING | {"model.name": name, "model.dropout": 0.1})
        for name in ("gae", "vgae", "arge", "arvge", "gnae")
    ],
    (GRAPH, RISING | {"train.loss": "sampled", "noise.kind": "add", "noise.target": "clean"}),
    (GRAPH, RISING | {"noise.target": "both"}),
    (GRAPH, RISING | {"noise.kind": "drop", "noise.target": "removed"}),
    (GRAPH, RISING | {"model.name": "gnae", "model.decoder": "mlp", "model.spherical": True}),
    (GRAPH, RISING | {"model.name": "arge", "model.decoder": "mlp"}),
    (SIGNALS, {"noise.rate": 0, "model.latent": 4, "train.lr_decay": True}),
    (SIGNALS, {"noise.rate": 0, "model.convolution": "chebyshev"}),
]
NOISY_SIGNALS = [
    (SIGNALS, RISING | {"model.convolution": kind}) for kind in ("spectral", "chebyshev")
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        tensors = [
            x for x in tree_leaves([arguments, keywords, result]) if isinstance(x, torch.Tensor)
        ]
        self.calls.append((operator, [(tensor.device.type, tensor.shape) for tensor in tensors]))
        return result


class Meter(TorchDispatchMode):
    """Counts the operations that launch a kernel, and the most bytes on the meta device at once."""

    def __init__(self):
        super().__init__()
        self.operations, self.peak, self._live = 0, 0, {}

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **keywords or {})
        self.operations += not operator.is_view and "empty" not in str(operator)
        for each in tree_leaves(result):
            is_new = isinstance(each, torch.Tensor) and each.is_meta
            is_new = is_new and each.layout == torch.strided  # a sparse one has no storage
            if is_new and id(storage := each.untyped_storage()) not in self._live:
                self._live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self._live.pop, id(storage))
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def moved_to_meta(value, seen):
    """Building a trainer reads values, so it is built on the CPU and every tensor moved after."""
    if isinstance(value, torch.Tensor):
        if id(value) not in seen:
            seen[id(value)] = value
            twin = value.detach().to("meta").requires_grad_(value.requires_grad)
            twin.__class__ = type(value)
            torch.utils.swap_tensors(value, twin)
    elif id(value) not in seen:
        seen[id(value)] = value
        is_ours = type(value).__module__.startswith(("edgenoise", "torch.nn"))
        parts = (
            value.values()
            if isinstance(value, dict)
            else value
            if isinstance(value, list | tuple)
            else vars(value).values()
            if is_ours
            else ()
        )
        for part in list(parts):
            moved_to_meta(part, seen)


@pytest.mark.parametrize(("dataset", "settings"), CAPTURED)
def test_a_step_stays_on_its_device_reads_nothing_back_and_keeps_its_shapes(dataset, settings):
    # The meta device lacks Adam's kernel for a learning rate that is a tensor.
    config = config_for(dataset, settings | {"train.lr_decay": False})
    device = torch.device("meta" if config.TASK == "links" else "cpu")
    trainer = task_of(dataset).trainer(config, [1, 2], Hardware(device, captures=True))
    if config.TASK == "signals":
        moved_to_meta(trainer, {})
    lowest, highest = config.noise.limits
    trainer.advance(0, np.full((1, 2), lowest))  # fills caches, as the steps before a capture do
    traces = []
    for iteration, rate in enumerate((lowest, highest)):
        with Recorder() as recorder:
            trainer.advance(iteration, np.full((1, 2), rate))
        start = next(i for i, call in enumerate(recorder.calls) if "fill_" in str(call[0]))
        traces.append(recorder.calls[start:])  # before that, the rates go to the device
    assert len(traces[0]) > 50
    assert traces[0] == traces[1]
    strays = [
        call for call in traces[0] if any(d != "meta" and shape.numel() for d, shape in call[1])
    ]
    assert strays == []


@pytest.mark.parametrize(("dataset", "settings"), CAPTURED[:10])
def test_the_spare_capacity_of_a_captured_step_changes_no_result(dataset, settings, monkeypatch):
    tight, run = rows_of(reports_of(dataset, settings)), stepping.Stepper.run
    monkeypatch.setattr(stepping.Stepper, "run", lambda *given: run(*given[:-1], given[-1] + 30))
    assert rows_of(reports_of(dataset, settings)) == [pytest.approx(row, rel=1e-4) for row in tight]


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"model.name": "gae"}, 60),
        ({"model.name": "gae", "train.loss": "sampled"}, 70),
        ({"model.name": "vgae"}, 85),
        ({"model.name": "arvge"}, 460),
        ({"model.name": "gnae", "model.decoder": "mlp", "noise.target": "removed"}, 110),
    ],
)
def test_an_iteration_of_the_default_path_issues_few_operations(settings, most, monkeypatch):
    """On the meta device a Triton kernel cannot run, so its launches are only counted."""
    gpu_kernels, launches = pytest.importorskip("edgenoise.models.ops.gpu_kernels"), MagicMock()
    for name in [name for name in vars(gpu_kernels) if name.endswith("_kernel")]:
        monkeypatch.setattr(gpu_kernels, name, launches)
    chooser = "edgenoise.study.tasks.links.trainer.kernels_for"
    monkeypatch.setattr(chooser, lambda _: gpu_kernels.GpuKernels())
    config = config_for(GRAPH, settings | {"noise.rate": 0.2})
    trainer = task_of(GRAPH).trainer(config, [1, 2], Hardware(torch.device("meta")))
    with Meter() as meter:
        trainer.advance(0, np.full((10, 2), 0.2))
    assert (meter.operations + launches.__getitem__.call_count) / 10 <= most


def test_graphs_and_losses_that_are_built_together_equal_those_built_alone():
    edges, z = packed(*(random_edges(20, 30, seed) for seed in range(6))), torch.rand(2, 20, 3)
    edges[:3, 25:] = 0
    parts = Adjacency(edges, 20).split(2), loss_against(edges, 20).split(2), edges.split(2)
    for graph, loss, own in zip(*parts, strict=True):
        assert graph.propagate(z).equal(Adjacency(own, 20).propagate(z))
        assert loss.gradient(z, None).equal(loss_against(own, 20).gradient(z, None))


def test_inner_products_take_bounded_memory_and_chunks_change_nothing(monkeypatch):
    with Meter() as meter:
        pairs = torch.empty(1, 3_000_000, dtype=torch.int64, device="meta")
        PLAIN.inner_products(torch.empty(1, 20_000, 256, device="meta"), pairs)
    assert meter.peak < 400e6  # one tensor of entries × latent is 3 GB
    monkeypatch.setattr(sparse, "CPU_GATHERED_VALUES", 700)
    z = torch.rand(1, 60, 8)
    expected = (z @ z.mT)[:, *GRAPH.edges]
    torch.testing.assert_close(PLAIN.inner_products(z, packed(GRAPH.edges)), expected)


def peak_on_meta(task, config, seeds):
    """Of training and of an evaluation's loss. The ranker stays on the host, so it is left out."""
    config = config.for_graph(task.data.space)
    if config.TASK == "links":
        model = config.model.model_copy(update={"structure": False, "similarity": False})
        rates = np.full((3, seeds), max(config.noise.limits or (0.7,)))
        with Meter() as meter:
            config = config.model_copy(update={"model": model})
            trainer = task.trainer(config, range(seeds), Hardware(torch.device("meta")))
            trainer.advance(0, rates)
            batch = trainer._batches.noisy(trainer._draws, *trainer._batches.counts(rates[0]))
            trainer.autoencoder.loss(batch, trainer._draws)
        return meter.peak
    train = config.train.model_copy(update={"lr_decay": False})
    config, task = config.model_copy(update={"train": train}), type(task)(task.data, {})
    trainer, on_host = task.trainer(config, range(seeds), Hardware(torch.device("cpu"))), {}
    if config.model.name == "masked_cae":
        trainer._device, on_host = torch.device("meta"), {id(trainer._picks): trainer._picks}
    with Meter() as meter:
        moved_to_meta(trainer, on_host)
        trainer.advance(0, np.zeros((1, seeds)))
    return meter.peak


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("preset", preset_paths())
def test_the_estimate_covers_the_peak_of_each_presets_largest_trial(preset):
    text = study.presets(preset)
    stand_in = "digits" if "graph_cae" in text else "pubmed"
    data = {"data.name": stand_in} if "data.edges=FILE" in text else {}
    if "masked_cae" in text:
        data = {"data.signals": np.random.default_rng(0).normal(size=(2000, 200)).cumsum(0)}
    plan = make_plan(read_request(preset, data, {}), [])
    trials = [(plan.task(cell), config) for cell in plan.study.cells for config in cell.corners]
    task, config = max(trials, key=lambda trial: trial[0].footprint(trial[1]).total(10, 10))
    seeds = max(len(config.seeds), len(plan.agenda.confirmation_seeds))
    estimate = task.footprint(config).total(seeds, seeds) - PROCESS_BYTES + GPU_SCRATCH_BYTES
    assert 0 < peak_on_meta(task, config, seeds) <= estimate


@pytest.fixture
def trainers(monkeypatch):
    """Those that are alive, with the collector off as it nearly is beside a full GPU."""
    alive, build = weakref.WeakSet(), SeedGroups.__init__

    def watched(self, *arguments):
        build(self, *arguments)
        for _, trainer in self._groups:
            alive.add(trainer)
            alive.update(each for each in vars(trainer).values() if _holds_tensors(each))

    monkeypatch.setattr(SeedGroups, "__init__", watched)
    gc.disable()
    yield alive
    gc.enable()


def _holds_tensors(part):
    return isinstance(part, torch.nn.Module) or type(part).__name__ in ("Batches", "Stepper")


@pytest.mark.parametrize(
    ("dataset", "settings"), [CAPTURED[3], CAPTURED[5], CAPTURED[8], NOISY_SIGNALS[0]]
)
def test_a_finished_trial_is_freed_without_the_collector(dataset, settings, trainers):
    assert rows_of(reports_of(dataset, settings))
    assert list(trainers) == []


def test_a_trial_that_ran_out_of_memory_is_freed_before_the_next_attempt(trainers, monkeypatch):
    counts, advance = [], SeedGroups.advance

    def advance_one_at_most(self, first_iteration, rates):
        counts.append(sum(hasattr(each, "evaluate") for each in trainers))
        if len(self._groups) < 2:
            raise RuntimeError("CUDA error: insufficient resources when calling `cusparseSpGEMM`")
        advance(self, first_iteration, rates)

    monkeypatch.setattr(SeedGroups, "advance", advance_one_at_most)
    assert rows_of(reports_of(GRAPH, {}))
    assert counts[:2] == [1, 2]


def test_captures_share_the_pool_of_a_graph_that_is_alive(monkeypatch):
    """PyTorch's capture is replaced here, so this shows only what it is asked for."""
    pools = []

    class Graph:
        def pool(self):
            return self.own

    @contextmanager
    def capturing(graph, pool, **options):
        graph.own = pool or object()
        pools.append(graph.own)
        yield

    class Owner:
        def step(self, iteration, counts, capacity):
            pass

    monkeypatch.setattr(torch, "cuda", MagicMock(CUDAGraph=Graph, graph=capturing))
    owner = Owner()
    stepper = stepping.Stepper(owner.step, torch.device("cpu"), captures=True)
    graphs = [stepper._captured([1]), stepper._captured([2])]
    graphs.clear()
    stepper._captured([3])
    assert pools[0] is pools[1] is not pools[2]


@needs_gpu
@pytest.mark.parametrize("fused", [False, None, True])
@pytest.mark.parametrize(("dataset", "settings"), CAPTURED + NOISY_SIGNALS)
def test_a_gpu_gives_the_cpus_losses_and_its_checkpoint_resumes_on_a_cpu(dataset, settings, fused):
    settings = settings | {"train.iterations": 9}  # a warm-up, a capture, replays and a remainder
    on_gpu, on_cpu = reports_of(dataset, settings, "cuda", fused), reports_of(dataset, settings)
    resumed = on_gpu[:1] + reports_of(dataset, settings, state=on_gpu[0].state)
    expected = pytest.approx([row["loss"] for row in rows_of(on_cpu)], rel=2e-3)
    assert [row["loss"] for row in rows_of(on_gpu)] == expected
    assert [row["loss"] for row in rows_of(resumed)] == expected


@needs_gpu
def test_a_model_trained_on_a_gpu_predicts_on_the_cpu():
    results = (study.train(QUICK, {"resources.device": d}, out=d) for d in ("cuda", "cpu"))
    np.testing.assert_allclose(*(study.predict(r, top=5).score for r in results), rtol=1e-2)
