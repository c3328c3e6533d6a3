"""Which pairs can be edges: any two nodes, one of each side, or a source and a target in order.

Every kind of graph is held as an undirected graph over vertices. A directed graph's node has two,
one as a source and one as a target. Sources come first, so a packed pair is (target, source).
The methods take NumPy arrays or tensors, and nothing here loads PyTorch.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class PairSpace:
    """The unordered pairs of different nodes."""

    nodes: int

    @property
    def vertices(self) -> int:
        return self.nodes

    @property
    def sources(self) -> range:
        """The vertices that ask for suggestions, unless others are named."""
        return range(self.nodes)

    @property
    def targets(self) -> range:
        return range(self.nodes)

    @property
    def has_sides(self) -> bool:
        return self.sources != self.targets

    @property
    def count(self) -> int:
        return self.nodes * (self.nodes - 1) // 2

    def partners(self, vertex: int) -> range:
        """What this vertex can be linked to, apart from its twin."""
        return self.targets if vertex in self.sources else self.sources

    def twin(self, vertices: Any) -> Any:
        """The same node's other vertex, if it has one. It is never a partner."""
        return vertices

    def allows(self, first: Any, second: Any) -> Any:
        return first != second

    def number(self, high: Any, low: Any) -> Any:
        """Each pair's place among all pairs, in the order of packed pairs."""
        return ((high * (high - 1)) >> 1) + low

    def pair(self, numbers: Any) -> tuple[Any, Any]:
        """The inverse of `number`, for tensors."""
        high = numbers.double().mul_(2).add_(0.25).sqrt_().add_(0.5).long()
        return high, numbers - self.number(high, 0)

    def among(self, is_kept: Any) -> "PairSpace":
        """Of some vertices, numbered anew in their order. Twins are kept together."""
        return PairSpace(int(is_kept.sum()))


@dataclass(frozen=True)
class TwoSided(PairSpace):
    first_target: int

    @property
    def sources(self) -> range:
        return range(self.first_target)

    @property
    def targets(self) -> range:
        return range(self.first_target, self.vertices)

    @property
    def count(self) -> int:
        return len(self.sources) * len(self.targets)

    def allows(self, first: Any, second: Any) -> Any:
        is_across = (first < self.first_target) != (second < self.first_target)
        return is_across & (self.twin(first) != second)

    def number(self, high: Any, low: Any) -> Any:
        return (high - self.first_target) * self.first_target + low

    def pair(self, numbers: Any) -> tuple[Any, Any]:
        return numbers // self.first_target + self.first_target, numbers % self.first_target

    def among(self, is_kept: Any) -> PairSpace:
        return TwoSided(int(is_kept.sum()), int(is_kept[: self.first_target].sum()))


class Ordered(TwoSided):
    def __init__(self, nodes: int) -> None:
        super().__init__(nodes, nodes)

    @property
    def vertices(self) -> int:
        return 2 * self.nodes

    @property
    def count(self) -> int:
        return self.nodes * (self.nodes - 1)

    def twin(self, vertices: Any) -> Any:
        return (vertices + self.nodes) % self.vertices

    def number(self, high: Any, low: Any) -> Any:
        target = high - self.nodes
        return target * (self.nodes - 1) + low - 1 * (low > target)

    def pair(self, numbers: Any) -> tuple[Any, Any]:
        target, place = numbers // (self.nodes - 1), numbers % (self.nodes - 1)
        return target + self.nodes, place + (place >= target)

    def among(self, is_kept: Any) -> PairSpace:
        return Ordered(int(is_kept.sum()) // 2)
