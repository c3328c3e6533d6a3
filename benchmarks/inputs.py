"""Generated files for the benchmarks. Each function returns the settings that read them."""

from functools import cache

import networkx as nx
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


@cache
def saved_as(nodes: int, suffix: str) -> str:
    graph(nodes)
    table, name = pd.read_csv(f"graph-{nodes}.csv"), f"graph-{nodes}.{suffix}"
    if suffix == "parquet":
        table.to_parquet(name)
    elif suffix == "sif":
        table.assign(kind="pp")[["source", "kind", "target"]].to_csv(
            name, sep="\t", header=False, index=False
        )
    else:
        writers = {"gexf": nx.write_gexf, "net": nx.write_pajek, "adjlist": nx.write_adjlist}
        writers[suffix](nx.from_pandas_edgelist(table), name)
    return f"data.edges={name}"


@cache
def with_prose(nodes: int) -> str:
    """Forty words for each node, from a vocabulary that follows Zipf's law."""
    words = np.char.add("w", np.random.default_rng(0).zipf(1.3, (nodes, 40)).astype(str))
    pd.DataFrame({"abstract": map(" ".join, words)}).to_csv(
        name := f"prose-{nodes}.csv", index_label="id"
    )
    return f"{graph(nodes)} data.features={name}"


@cache
def more_edges(nodes: int) -> str:
    """A hundred new nodes with two edges each."""
    ends = {"source": nodes + np.arange(200) // 2, "target": np.arange(200)}
    pd.DataFrame(ends).to_csv(name := f"more-{nodes}.csv", index=False)
    return name


@cache
def sensors(count: int, hours: int = 2000) -> str:
    """Hourly readings of a drifting field at scattered places. A tenth are missing."""
    random = np.random.default_rng(0)
    places, causes = random.random((count, 2)), random.normal(size=(hours, 6)).cumsum(0)
    values = 100 + causes @ np.cos(random.normal(size=(6, 2)) @ places.T * 3)
    values += random.normal(0, 0.3, values.shape)
    values[random.random(values.shape) < 0.1] = np.nan
    times = pd.date_range("2024", periods=hours, freq="h", name="time")
    table = pd.DataFrame(values.round(2), times).add_prefix("s")
    table.to_csv(f"readings-{count}.csv")
    pd.DataFrame(places, table.columns, ["x", "y"]).to_csv(f"places-{count}.csv", index_label="id")
    return f"data.signals=readings-{count}.csv data.coordinates=places-{count}.csv"
