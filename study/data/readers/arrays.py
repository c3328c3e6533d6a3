"""Files and objects that hold dense or sparse arrays. Nothing is unpickled."""

import math
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from edgenoise.study.data.readers.matrix_market import read_matrix_market
from edgenoise.study.data.readers.size_limits import check_count, check_expansion, check_file_size
from edgenoise.study.data.readers.sources import reading, suffix_of
from edgenoise.study.errors import InputError

ARRAY_SUFFIXES = (".mat", ".mtx", ".npy", ".npz")
_CSR_PARTS = ("data", "indices", "indptr")


def read_arrays(path: Path) -> dict[str, Any]:
    """The numeric arrays in a file, by name."""
    import scipy.io

    with reading(path):
        check_file_size(path)
        match suffix_of(path):
            case ".mtx":
                arrays = {"matrix": read_matrix_market(path)}
            case ".mat":  # a declared shape is allocated, at a byte or more for each dense entry
                dense = [
                    shape
                    for _, shape, kind in scipy.io.whosmat(path)
                    if kind not in ("sparse", "logical")
                ]
                check_expansion(path, sum(map(math.prod, dense)))
                arrays = _with_fields(scipy.io.loadmat(path))
            case ".npy":
                arrays = {"array": np.load(path)}
            case _:
                arrays = _read_npz(path)
    for matrix in arrays.values():
        if hasattr(matrix, "nnz"):  # a sparse shape costs the file nothing
            check_count(max(matrix.shape), "nodes", path.name)
    return {k: v for k, v in arrays.items() if hasattr(v, "dtype") and v.dtype.kind in "biufc"}


def as_array(values: Any) -> Any:
    """A tensor or nested lists as a NumPy array. What is sparse stays sparse."""
    if hasattr(values, "is_sparse"):
        values = values.detach().cpu()
        if values.is_sparse or values.is_sparse_csr:
            entries = values.to_sparse_coo().coalesce()
            places = tuple(entries.indices().numpy())
            return sparse.coo_array((entries.values().numpy(), places), shape=entries.shape)
        return values.numpy()
    if sparse.issparse(values):
        return values
    if isinstance(values, Set | Iterator):  # such as NetworkX's `edges`, or a `zip`
        values = list(values)
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def as_floats(array: Any, origin: str) -> Any:
    try:
        return array if array.dtype.kind in "biuf" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"{origin} holds something other than numbers.") from None


def _with_fields(variables: dict[str, Any]) -> dict[str, Any]:
    """A struct's fields as variables. SuiteSparse keeps its matrix in `Problem.A`."""
    fields = {
        f"{name}.{field}": value[field].item()
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.size == 1
        for field in value.dtype.names or ()
    }
    return variables | fields


def _read_npz(path: Path) -> dict[str, Any]:
    """SciPy's own layout, or any arrays, with `<name>_data` and its like joined into a matrix."""
    arrays = {}
    with np.load(path) as saved:
        if {"format", "shape"} <= set(saved):
            return {"matrix": sparse.load_npz(path)}
        for name in saved:
            with suppress(ValueError):  # an array of objects, which would need unpickling
                arrays[name] = saved[name]
    for prefix in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        parts = tuple(arrays.pop(prefix + part) for part in _CSR_PARTS)
        matrix = sparse.csr_array(parts, shape=tuple(arrays.pop(f"{prefix}shape")))
        matrix.check_format()
        arrays[prefix.removesuffix("_matrix.").rstrip("_.")] = matrix
    return arrays
