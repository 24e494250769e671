"""MNIST, sampled and resized as in the QCNN paper.

The digits were collected and labelled by Yann LeCun, Corinna Cortes and Christopher Burges
(CC BY-SA 3.0).
"""

import gzip
import math
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import fetch_openml

from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.utils.checks import check_count
from qiskit_qcnn_noise.utils.writing import StrPath

_SIDE = 28
_OPENML_ID = 554  # mnist_784: the 60,000 training images, then the 10,000 test images
_OPENML_TRAINING_ROWS = 60_000
_MOST_IMAGES = 500_000

_Labelled = tuple[np.ndarray, np.ndarray]  # images and their digits


def load_mnist(
    folder: StrPath,
    digits: int | Iterable[int] = 1,
    *,
    train_size: int | None = 2000,
    test_size: int | None = 1000,
    image_size: int = 16,
    seed: int = 1,
) -> Split:
    """Read MNIST from its four IDX files, gzipped or not. The defaults give the paper's sample.

    Each row is a flattened image with values in [0, 1], and the rows come shuffled.

    Args:
        folder: Where the files are, under their original names.
        digits: One digit, to label it 1 and the rest 0; or several, such as ``(0, 1)`` or
            ``range(10)``, each labelled as itself.
        train_size: How many training images to draw, or ``None`` for all. The classes are as
            even as the images allow.
        test_size: The same, from the test images.
        image_size: The side after a bilinear resize, which matches ``tf.image.resize``.
        seed: The seed of the draw.

    Example:
        >>> X, X_test, y, y_test = qn.datasets.load_mnist("mnist", digits=(0, 1))
    """
    parts = [_read_part(Path(folder), prefix) for prefix in ("train", "t10k")]
    return _sample(parts, digits, (train_size, test_size), image_size, seed)


def fetch_mnist(
    digits: int | Iterable[int] = 1,
    *,
    train_size: int | None = 2000,
    test_size: int | None = 1000,
    image_size: int = 16,
    seed: int = 1,
    data_home: StrPath | None = None,
) -> Split:
    """Download MNIST from OpenML, once, and draw the sample that :func:`load_mnist` would.

    Args:
        digits: As in :func:`load_mnist`.
        train_size: Likewise.
        test_size: Likewise.
        image_size: Likewise.
        seed: Likewise.
        data_home: scikit-learn's cache. By default ``~/scikit_learn_data``.

    Example:
        >>> X, X_test, y, y_test = qn.datasets.fetch_mnist(range(10), train_size=10_000)
    """
    pixels, labels = fetch_openml(
        data_id=_OPENML_ID,
        return_X_y=True,
        as_frame=False,
        data_home=data_home,
        read_csv_kwargs={"dtype": "uint8"},  # with pandas 3.1, labels read as categories raise
    )
    images, values = pixels.reshape(-1, _SIDE, _SIDE), labels.astype(int)
    cut = _OPENML_TRAINING_ROWS
    parts = [(images[:cut], values[:cut]), (images[cut:], values[cut:])]
    return _sample(parts, digits, (train_size, test_size), image_size, seed)


def _read_part(folder: Path, prefix: str) -> _Labelled:
    images = _read_idx(folder, f"{prefix}-images-idx3-ubyte", (_SIDE, _SIDE))
    labels = _read_idx(folder, f"{prefix}-labels-idx1-ubyte", ())
    if len(images) != len(labels) or labels.max(initial=0) > 9:
        raise ValueError(
            f"The MNIST file {folder / prefix}-labels-idx1-ubyte is damaged: it does not hold "
            f"one digit for each of the {len(images)} images."
        )
    return images, labels.astype(int)


def _read_idx(folder: Path, name: str, item_shape: tuple[int, ...]) -> np.ndarray:
    path = next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)
    if path is None:
        raise FileNotFoundError(f"The MNIST file {name} (or {name}.gz) is not in {folder}.")
    header = struct.Struct(f">{2 + len(item_shape)}I")
    with path.open("rb") as file:  # by content: browsers unpack files and keep the suffix
        is_packed = file.read(2) == b"\x1f\x8b"
    try:
        with gzip.open(path) if is_packed else path.open("rb") as stream:
            magic, *shape = header.unpack(stream.read(header.size))
            if magic != 0x800 + len(shape) or tuple(shape[1:]) != item_shape:
                raise ValueError(f"its header is not that of {name}")
            if shape[0] > _MOST_IMAGES:
                raise ValueError(f"it counts {shape[0]:,} images; the limit is {_MOST_IMAGES:,}")
            data = stream.read(math.prod(shape) + 1)
        if len(data) != math.prod(shape):
            raise ValueError(f"it does not hold the {shape[0]:,} entries that its header counts")
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error, ValueError) as error:
        raise ValueError(f"The MNIST file {path} is damaged: {error}.") from error
    return np.frombuffer(data, np.uint8).reshape(shape)


def _sample(
    parts: list[_Labelled],
    digits: int | Iterable[int],
    sizes: tuple[int | None, int | None],
    image_size: int,
    seed: int,
) -> Split:
    chosen = list(digits) if isinstance(digits, Iterable) else [digits]
    if not chosen or len(set(chosen)) < len(chosen) or not set(chosen) <= set(range(10)):
        raise ValueError(f"digits must be one digit from 0 to 9, or several, got {digits!r}.")
    scale = check_count("image_size", image_size) / _SIDE
    resize = zoom(np.eye(_SIDE), (scale, 1), order=1, mode="nearest", grid_mode=True)
    rng = np.random.RandomState(seed)  # the paper's generator
    X, y = [], []
    for (images, labels), size, name in zip(parts, sizes, ("train_size", "test_size"), strict=True):
        if len(chosen) == 1:
            labels = (labels == chosen[0]).astype(int)
        rows = _balanced_order(labels, chosen if len(chosen) > 1 else [1, 0], rng)
        if size is not None and check_count(name, size) > len(rows):
            raise ValueError(f"{name} is {size}, but there are only {len(rows)} such images.")
        rows = np.random.default_rng(seed).permutation(rows[:size])
        X.append((resize @ images[rows] @ resize.T).reshape(len(rows), -1) / 255)
        y.append(labels[rows])
    return Split(*X, *y)


def _balanced_order(
    labels: np.ndarray, classes: list[int], rng: np.random.RandomState
) -> np.ndarray:
    """The rows of the classes in a random order that takes one from each class in turn."""
    groups = [rng.permutation(np.flatnonzero(labels == label)) for label in classes]
    turns = np.concatenate([np.arange(len(group)) for group in groups])
    return np.concatenate(groups)[np.argsort(turns, kind="stable")]
