"""Cora, CiteSeer and PubMed, from the raw files of Yang, Cohen and Salakhutdinov (2016).

The result equals PyG's `Planetoid`. It is read here because importing PyG takes longer than
training on Cora, and because PyG unpickles whatever the downloaded files hold.
"""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from edgenoise.study.data.dataset import LinkData, feature_matrix, numbered, simple_edges
from edgenoise.study.data.named.download import raw_folder
from edgenoise.study.errors import InputError

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_ALLOWED = {
    "_reconstruct": np.empty(0).__reduce__()[0],  # whatever NumPy now unpickles arrays with
    "csr_matrix": sparse.csr_matrix,
    "defaultdict": defaultdict,
    "dtype": np.dtype,
    "list": list,
    "ndarray": np.ndarray,
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return _ALLOWED[name]


def planetoid(name: str) -> LinkData:
    files = [f"ind.{name.lower()}.{part}" for part in ("allx", "tx", "graph", "test.index")]
    folder = raw_folder(name, files, URL)
    try:
        first_rows, other_rows, neighbours = (_unpickle(folder / file) for file in files[:3])
        other_nodes = np.loadtxt(folder / files[3], dtype=np.int64)
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise InputError(f"{folder} holds a damaged file ({error}). Delete the folder.") from None
    nodes = int(other_nodes.max()) + 1  # CiteSeer skips some nodes, whose features stay zero
    stacked = sparse.vstack([first_rows, other_rows], format="coo")
    node_of_row = np.concatenate([np.arange(first_rows.shape[0]), other_nodes])
    places = (node_of_row[stacked.row], stacked.col)
    features = sparse.coo_array((stacked.data, places), shape=(nodes, stacked.shape[1]))
    links = np.array([(node, other) for node, others in neighbours.items() for other in others])
    return LinkData(numbered(nodes), simple_edges(*links.T)[0], feature_matrix(features))


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _DataUnpickler(file, encoding="latin1").load()
