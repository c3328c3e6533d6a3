"""A Graph-CAE's pooling levels and reconstructions, drawn on its graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from edgenoise.models.ops.matrices import Array
from edgenoise.models.signals.hierarchy import Hierarchy
from edgenoise.study.data.dataset import SignalData
from edgenoise.study.tasks.signals.predict import SignalPredictor
from edgenoise.study.tasks.task import SavedModel

MOST_NODES = 2000  # a larger graph takes long to lay out, and its nodes hide each other
SAMPLES = 5


def graph_drawings(saved: SavedModel, dataset: SignalData) -> Iterator[tuple[str, Figure]]:
    if dataset.nodes <= MOST_NODES:
        predictor, positions = SignalPredictor(saved), _positions(dataset)
        yield "Reconstructions of the last samples", _reconstructions(predictor, dataset, positions)
        yield "Pooling levels", _levels(predictor.model.hierarchy, positions)


def _positions(dataset: SignalData) -> Array:
    if dataset.positions is not None:
        return dataset.positions
    import networkx

    layout = networkx.spring_layout(networkx.from_scipy_sparse_array(dataset.adjacency()), seed=0)
    return np.array([layout[node] for node in range(dataset.nodes)])


def _reconstructions(predictor: SignalPredictor, dataset: SignalData, positions: Array) -> Figure:
    """The first channel, on one colour scale."""
    given = dataset.signals.values[-SAMPLES:] * dataset.signals.unit
    output = predictor.outputs(given)
    figure = Figure((9, 3.6), layout="constrained")
    scale = {"vmin": np.nanmin(given[:, :, 0]), "vmax": np.nanmax(given[:, :, 0])}
    grid = figure.subplots(2, len(given), squeeze=False)
    for row, label, samples in zip(grid, ("input", "output"), (given, output), strict=True):
        for axes, sample in zip(row, samples, strict=True):
            dots = _draw(axes, positions, 7000 / len(positions), c=sample[:, 0], **scale)
        row[0].set_ylabel(label)
    figure.colorbar(dots, ax=grid, shrink=0.8)
    return figure


def _levels(hierarchy: Hierarchy, positions: Array) -> Figure:
    """A coarse node stands at the mean position of what it pools."""
    figure = Figure((9, 3.2), layout="constrained")
    for level, axes in enumerate(figure.subplots(1, len(hierarchy.graphs))):
        if level:
            shares = hierarchy.prolongations[level - 1]
            positions = shares.T @ positions / shares.sum(0)[:, None]
        ends = np.stack(hierarchy.graphs[level].nonzero(), 1)
        segments = list(positions[ends[ends[:, 0] < ends[:, 1]]])
        axes.add_collection(
            LineCollection(segments, colors="0.8", lw=0.5, zorder=0, rasterized=True)
        )
        _draw(axes, positions, 2000 / len(positions))
        axes.set_title(f"{len(positions):,} nodes")
    return figure


def _draw(axes: Any, positions: Array, size: float, **colours: Any) -> Any:
    axes.set(xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set_visible(False)
    return axes.scatter(*positions.T, s=min(size, 120), lw=0, rasterized=True, **colours)
