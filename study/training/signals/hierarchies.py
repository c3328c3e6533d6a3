"""Each data set's hierarchies and eigenbases, worked out once. Free of PyTorch."""

from edgenoise.models.hierarchy import Hierarchy
from edgenoise.study.config.signals import Cae
from edgenoise.study.data.dataset import Dataset


def hierarchy_of(dataset: Dataset, model: Cae) -> Hierarchy:
    is_spectral, method = _key(model)
    known = dataset.derived
    if (is_spectral, method) not in known:
        if is_spectral not in known:  # the finest basis serves every coarsening
            finest = Hierarchy([dataset.adjacency()])
            known[is_spectral] = finest.diagonalised() if is_spectral else finest
        coarsened = known[is_spectral].coarsened(*method)
        known[is_spectral, method] = coarsened.diagonalised() if is_spectral else coarsened
    hierarchy: Hierarchy = known[is_spectral, method]
    return hierarchy


def forget_hierarchies(dataset: Dataset, but: Cae, kept: set[object]) -> None:
    """A searched coarsening factor gives each trial its own, and each may hold a large basis."""
    for key in dataset.derived.keys() - kept - {_key(but)}:
        if isinstance(key, tuple):
            del dataset.derived[key]


def code_size(dataset: Dataset, model: Cae) -> int:
    return model.latent or hierarchy_of(dataset, model).sizes[-1] * model.channels[-1]


def cae_facts(dataset: Dataset, model: Cae) -> dict[str, object]:
    """The compression is input values for each value of the code: below 1, the code is larger."""
    size = code_size(dataset, model)
    return {
        "level_sizes": hierarchy_of(dataset, model).sizes,
        "code_size": size,
        "compression": dataset.nodes * dataset.counts()["channels"] / size,
    }


def _key(model: Cae) -> tuple[bool, tuple[str, float, int]]:
    method = (model.coarsening, model.coarsening_factor, model.levels)
    return model.convolution == "spectral", method
