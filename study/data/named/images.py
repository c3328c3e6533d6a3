"""Images as signals on a grid from which pixels were removed, as in the Graph-CAE paper."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from edgenoise.models.ops.matrices import Array
from edgenoise.study.data.dataset import SignalData, Signals, simple_edges
from edgenoise.study.data.named.download import raw_folder
from edgenoise.study.errors import InputError

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist"
MNIST_FILES = ("train-images-idx3-ubyte.gz", "t10k-images-idx3-ubyte.gz")
MNIST_USED = 50_000  # the paper's 45,000 for training and 5,000 for validation


def mnist() -> SignalData:
    """LeCun, Cortes and Burges's digits, on 700 of their 784 pixels."""
    folder = raw_folder("MNIST", MNIST_FILES, MNIST_URL)
    training, test = (_read_idx(folder / file) for file in MNIST_FILES)
    images = np.concatenate([training[:MNIST_USED], test])
    return _on_irregular_grid(images, kept=700, brightest=255, own_test=len(test))


def digits() -> SignalData:
    """Alpaydin and Kaynak's 8 × 8 digits, which come with scikit-learn, on 58 of their pixels."""
    from sklearn.datasets import load_digits

    return _on_irregular_grid(load_digits().images.astype(np.uint8), kept=58, brightest=16)


def _read_idx(path: Path) -> Array:
    try:
        content = gzip.decompress(path.read_bytes())
        _, *shape = np.frombuffer(content, ">i4", 4)
        return np.frombuffer(content, np.uint8, offset=16).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it.") from None


def _on_irregular_grid(images: Array, kept: int, brightest: int, own_test: int = 0) -> SignalData:
    """Each kept pixel is joined to those above, below and beside it. One graph serves all runs."""
    _, height, width = images.shape
    pixels = np.sort(np.random.RandomState(0).permutation(height * width)[:kept])
    rows, columns = np.divmod(pixels, width)
    distances = abs(rows[:, None] - rows) + abs(columns[:, None] - columns)
    edges, _, _ = simple_edges(*np.nonzero(distances == 1))
    return SignalData(
        [f"r{row}c{column}" for row, column in zip(rows, columns, strict=True)],
        edges,
        signals=Signals(images[:, rows, columns, None], 1 / brightest, own_test, standardise=False),
        positions=np.stack([columns, -rows], 1).astype(np.float32),
    )
