"""The trainers' edge noise, for a graph in PyG's layout."""

from typing import get_args

import torch
from torch import Tensor

from edgenoise.noise.draws import Draws, seed_or_random, sort_rows
from edgenoise.noise.edges import EdgeNoise
from edgenoise.noise.pairs import EMPTY, pack, unpack
from edgenoise.noise.rates import Kind, check_share, share_of
from edgenoise.noise.spaces import Ordered, PairSpace, TwoSided

MAX_NODES = 1 << 30  # a packed pair has 31 bits for its higher vertex, and a node may have two


def perturb(
    edge_index: Tensor,
    rate: float = 0.2,
    num_nodes: int | tuple[int, int] | None = None,
    kind: Kind = "swap",
    seed: int | None = None,
    *,
    iteration: int = 0,
    directed: bool | None = None,
) -> Tensor:
    """A copy of a graph in which exactly ⌊rate · edges⌋ edges are swapped, dropped or added.

    Args:
        edge_index: (2, columns). Repeated edges count once, and self-loops stay as they are.
        rate: From 0 to 1.
        num_nodes: If unset, the highest id plus one. (sources, targets) for a bipartite graph.
        kind: `swap` removes edges and adds as many non-edges, `drop` only removes, `add` only adds.
        seed: With `iteration`, it fixes the result. If unset, PyTorch's generator picks one.
        iteration: Each gives other noise from the same seed.
        directed: If unset, whether some edge lacks its reverse. An undirected edge counts once,
            and is returned in both directions.

    Returns:
        (2, columns), sorted by source and then target, of the same type and on the same device.
    """
    check_noise(rate, kind)
    sizes = _checked_sizes(edge_index, num_nodes)
    sources, targets = edge_index.long()
    is_bipartite, loops = isinstance(num_nodes, tuple | list), sources[:0]
    if not is_bipartite and (is_loop := sources == targets).any():
        loops, sources, targets = sources[is_loop].unique(), sources[~is_loop], targets[~is_loop]
    if not (is_bipartite or directed):
        edges, is_symmetric = _undirected(sources, targets)
        space, directed = PairSpace(sizes[0]), directed is None and not is_symmetric
    if is_bipartite or directed:
        space = TwoSided(sum(sizes), sizes[0]) if is_bipartite else Ordered(sizes[0])
        edges = _distinct(pack(targets + space.targets.start, sources))
    draws = Draws.seeded([seed_or_random(seed)], edges.device).at(iteration).fork("noise")
    edges = _perturbed(edges, space, rate, kind, draws)
    high, low = unpack(edges)
    reverses = edges[:0] if space.has_sides else edges
    columns = [pack(low, high - space.targets.start), reverses, pack(loops, loops)]
    return torch.stack(unpack(sort_rows(torch.cat(columns)))).to(edge_index.dtype)


def check_noise(rate: float, kind: Kind) -> None:
    check_share("rate", rate)
    if kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")


def _perturbed(edges: Tensor, space: PairSpace, rate: float, kind: Kind, draws: Draws) -> Tensor:
    count, room = share_of(len(edges), float(rate)), space.count - len(edges)
    if count == 0:
        return edges
    if kind != "drop" and count > room:
        raise ValueError(
            f"rate={rate:g} adds {count:,} edges, and only {room:,} pairs are unlinked. "
            "Lower it, or use kind='drop'."
        )
    noisy = EdgeNoise(edges[None], space, kind)(draws, edges.new_tensor([[count]]), count).edges[0]
    return noisy[noisy != EMPTY] if kind == "drop" else noisy


def _undirected(sources: Tensor, targets: Tensor) -> tuple[Tensor, bool]:
    """The distinct unordered pairs, and whether each is listed both ways. One sort gives both."""
    pairs = pack(sources.maximum(targets), sources.minimum(targets))
    with_direction = _distinct(pairs.mul_(2).add_(sources > targets))
    edges = (with_direction >> 1).unique_consecutive()
    return edges, len(with_direction) == 2 * len(edges)


def _distinct(pairs: Tensor) -> Tensor:
    distinct: Tensor = sort_rows(pairs).unique_consecutive()
    return distinct


def _checked_sizes(edge_index: Tensor, num_nodes: int | tuple[int, int] | None) -> list[int]:
    """How many sources and targets there are."""
    if not isinstance(edge_index, Tensor) or edge_index.dtype not in (torch.int32, torch.int64):
        found = edge_index.dtype if isinstance(edge_index, Tensor) else type(edge_index).__name__
        raise TypeError(f"edge_index must be a tensor of int64 or int32, not {found}")
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(f"edge_index must have shape (2, edges), not {tuple(edge_index.shape)}")
    lowest, highest = 0, [-1, -1]
    if edge_index.numel():
        lowest, highest = int(edge_index.min()), [int(row.max()) for row in edge_index]
    given = max(highest) + 1 if num_nodes is None else num_nodes
    sizes = list(map(int, given if isinstance(given, tuple | list) else (given, given)))
    if lowest < 0 or any(node >= size for node, size in zip(highest, sizes, strict=True)):
        raise ValueError(
            f"edge_index has nodes from {lowest} to {max(highest)}, outside num_nodes={given}"
        )
    if max(sizes) > MAX_NODES:
        raise ValueError(f"num_nodes={given} exceeds {MAX_NODES:,}. Number the nodes from 0.")
    return sizes
