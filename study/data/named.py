"""The data set for each value of `data.name`."""

from collections.abc import Callable
from functools import partial

from edgenoise.study.data.dataset import Dataset
from edgenoise.study.data.generated import citations
from edgenoise.study.data.images import digits, mnist
from edgenoise.study.data.planetoid import planetoid

NAMED: dict[str, Callable[[], Dataset]] = {
    "citations": citations,
    "citeseer": partial(planetoid, "CiteSeer"),
    "cora": partial(planetoid, "Cora"),
    "digits": digits,
    "mnist": mnist,
    "pubmed": partial(planetoid, "PubMed"),
}
