"""Without a GPU, the meta device stands in: it has shapes and no values, so a step that reads one
back, or whose shapes depend on one, fails there."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from edgenoise import study
from edgenoise.study.tasks.task import Hardware
from support import QUICK, config_for, reports_of, rows_of, small_graph, small_signals, task_of

GRAPH, SIGNALS = small_graph(), small_signals()
RISING = {"noise.schedule": "linear", "noise.start": 0.1, "noise.rate": 0.5}
CAPTURED = [
    *[
        (GRAPH, RISING | {"model.name": name, "model.dropout": 0.1})
        for name in ("gae", "vgae", "arge", "arvge", "gnae")
    ],
    (GRAPH, RISING | {"train.loss": "sampled", "noise.kind": "add", "noise.target": "clean"}),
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
    trainer = task_of(dataset).trainer(config, [1, 2], Hardware(device, fused=True))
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


@pytest.mark.parametrize(("dataset", "settings"), CAPTURED)
def test_the_fixed_capacity_of_a_captured_step_changes_no_result(dataset, settings):
    fused, plain = (rows_of(reports_of(dataset, settings, fused=fused)) for fused in (True, False))
    assert fused == [pytest.approx(row, rel=1e-4) for row in plain]


@needs_gpu
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("dataset", "settings"), CAPTURED + NOISY_SIGNALS)
def test_a_gpu_gives_the_cpus_losses_and_its_checkpoint_resumes_on_a_cpu(dataset, settings, fused):
    on_gpu, on_cpu = reports_of(dataset, settings, "cuda", fused), reports_of(dataset, settings)
    resumed = on_gpu[:1] + reports_of(dataset, settings, state=on_gpu[0].state)
    expected = pytest.approx([row["loss"] for row in rows_of(on_cpu)], rel=2e-3)
    assert [row["loss"] for row in rows_of(on_gpu)] == expected
    assert [row["loss"] for row in rows_of(resumed)] == expected


@needs_gpu
def test_a_model_trained_on_a_gpu_predicts_on_the_cpu():
    results = (study.train(QUICK, {"resources.device": d}, out=d) for d in ("cuda", "cpu"))
    np.testing.assert_allclose(*(study.predict(r, top=5).score for r in results), rtol=1e-2)
