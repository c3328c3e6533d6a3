"""Generated files for the benchmarks. Each function returns the settings that read them."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse


@cache
def graph(nodes: int, features: str = "none") -> str:
    """Five edges a node. One end of each follows a power law, so the graph has hubs."""
    random, edges = np.random.default_rng(0), 5 * nodes
    ends = {
        "source": np.arange(edges) % nodes,
        "target": (nodes * random.random(edges) ** 4).astype(int),
    }
    pd.DataFrame(ends).to_csv(name := f"graph-{nodes}.csv", index=False)
    if features == "dense":
        table = pd.DataFrame(random.normal(size=(nodes, 64)).round(3)).add_prefix("f")
        table.to_csv(other := f"features-{nodes}.csv", index_label="id")
    elif features == "sparse":
        words = sparse.random_array((nodes, 5000), density=0.004, format="csr", rng=random)
        sparse.save_npz(other := f"features-{nodes}.npz", words.sign())
    return f"data.edges={name}" + ("" if features == "none" else f" data.features={other}")


@cache
def mesh(nodes: int, samples: int = 200) -> str:
    """Waves on a triangulated grid that is 20 nodes wide."""
    grid = np.arange(nodes).reshape(-1, 20)
    pairs = [(grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1]), (grid[1:, 1:], grid[:-1, :-1])]
    edges = np.concatenate([np.stack([a.ravel(), b.ravel()]) for a, b in pairs], 1)
    rows, columns = np.divmod(grid.ravel(), 20)
    a, b, phase = np.random.default_rng(0).random((3, samples, 1))
    waves = np.sin(a * rows / 9 + b * columns / 9 + 6 * phase).astype(np.float32)
    np.save(f"mesh-{nodes}.npy", edges)
    np.save(f"waves-{nodes}.npy", waves)
    return f"data.edges=mesh-{nodes}.npy data.signals=waves-{nodes}.npy"
