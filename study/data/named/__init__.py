"""The data set for each value of `data.name`."""

from collections.abc import Callable
from functools import partial

from edgenoise.study.data.dataset import LinkData, SignalData
from edgenoise.study.data.named.generated import citations
from edgenoise.study.data.named.images import digits, mnist
from edgenoise.study.data.named.planetoid import planetoid

LINK_SETS: dict[str, Callable[[], LinkData]] = {
    "citations": citations,
    "citeseer": partial(planetoid, "CiteSeer"),
    "cora": partial(planetoid, "Cora"),
    "pubmed": partial(planetoid, "PubMed"),
}
IMAGE_SETS: dict[str, Callable[[], SignalData]] = {"digits": digits, "mnist": mnist}
