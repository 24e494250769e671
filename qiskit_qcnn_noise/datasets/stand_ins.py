"""Stand-ins for the DeepQMLP paper's four synthetic sets, which it shows only as a figure.

Each is the level set of a curved function on [-1, 1]^2. Opposite edges of the square belong to
one class, because the paper's scaling to [0, 2 pi] makes them the same state.
"""

from collections.abc import Callable

import numpy as np

from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

_GAP = 0.04  # no point is drawn this close to a boundary's level


def _band(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.abs(y - 0.35 * np.sin(np.pi * x))


def _blobs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * x) * np.cos(np.pi * y / 2)


_SHAPES: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], tuple[float, ...]]] = {
    "disc": (np.hypot, (0.7,)),
    "band": (_band, (0.42,)),
    "rings": (np.hypot, (0.45, 0.85)),
    "blobs": (_blobs, (-0.35, 0.35)),
}
STAND_INS = tuple(_SHAPES)


def make_stand_in(name: str, *, size: int = 180, seed: int = 0) -> Split:
    """Draw ``size`` training and ``size`` test points with two features and balanced classes.

    Args:
        name: ``"disc"`` or ``"band"`` with two classes, ``"rings"`` or ``"blobs"`` with three.
        size: The number of points in each part.
        seed: The seed of the draw.
    """
    height, levels = _SHAPES[check_choice("name", name, STAND_INS)]
    rng = np.random.default_rng(seed)
    balanced = np.arange(check_count("size", size)) % (len(levels) + 1)
    labels = np.concatenate([rng.permutation(balanced), rng.permutation(balanced)])
    points = np.empty((2 * size, 2))
    missing = np.arange(2 * size)
    while len(missing):
        points[missing] = rng.uniform(-1, 1, (len(missing), 2))
        above = height(*points[missing].T)[:, None] - levels
        fits = ((above > 0).sum(axis=1) == labels[missing]) & (np.abs(above) > _GAP).all(axis=1)
        missing = missing[~fits]
    return Split(points[:size], points[size:], labels[:size], labels[size:])
