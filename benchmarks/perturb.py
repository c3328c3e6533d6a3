"""Milliseconds to perturb an undirected graph: `perturb` against PyG's utilities, on one thread.

Usage: python benchmarks/perturb.py [--edges 5000 100000 1000000] [--rate 0.2]

PyG's swap is `dropout_edge` and then `add_random_edge`, both with `force_undirected`.
"""

import argparse
from functools import partial
from itertools import product

import torch
from pyg import keep_freed_memory
from timing import milliseconds, repeated
from torch_geometric.utils import add_random_edge, dropout_edge, remove_self_loops, to_undirected

from edgenoise.noise.edge_index import perturb


def with_pyg(edge_index: torch.Tensor, rate: float, nodes: int, kind: str) -> torch.Tensor:
    if kind != "add":
        edge_index, _ = dropout_edge(edge_index, rate, force_undirected=True)
    if kind != "drop":
        share = rate / (1 - rate) if kind == "swap" else rate  # of the edges that are left
        edge_index, _ = add_random_edge(edge_index, share, force_undirected=True, num_nodes=nodes)
    return edge_index


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", nargs="+", type=int, default=[5_000, 100_000, 1_000_000])
    parser.add_argument("--kinds", nargs="+", default=["swap", "add", "drop"])
    parser.add_argument("--rate", type=float, default=0.2, help="at most 0.5, for PyG's swap")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    keep_freed_memory()
    print("    edges  kind   perturb       PyG  ratio")
    for edges, kind in product(arguments.edges, arguments.kinds):
        nodes = edges // 2  # as sparse as Cora
        graph, _ = remove_self_loops(to_undirected(torch.randint(nodes, (2, edges))))
        calls = max(100_000 // edges, 1)
        rivals = {
            way.__name__: repeated(partial(way, graph, arguments.rate, nodes, kind), calls)
            for way in (perturb, with_pyg)
        }
        ours, theirs = milliseconds(rivals, arguments.rounds).values()
        print(f"{edges:9,}  {kind:4} {ours:9.2f} {theirs:9.2f} {theirs / ours:6.1f}", flush=True)


if __name__ == "__main__":
    main()
