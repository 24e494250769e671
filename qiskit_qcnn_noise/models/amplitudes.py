"""From features to amplitudes. What is learnt from the data is a dict of plain data."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, count

import numpy as np

from qiskit_qcnn_noise.models.encoding import Learnt, learn_range, rescale
from qiskit_qcnn_noise.models.validation import Samples

_FEWEST_AMPLITUDES = 8  # a QCNN has three qubits or more


def learn_amplitudes(samples: Samples, may_vary: bool = True) -> Learnt:
    """Centre and scale the columns, and find room for one constant amplitude.

    It comes last, unless that takes another qubit while a column never varies, nor ``may_vary``.
    """
    learnt = learn_range(samples)
    spans = learnt["most"] - learnt["least"]
    learnt["scale"] = np.divide(1, spans, out=np.zeros(len(spans)), where=spans > 0)
    values = rescale(samples.rows, learnt)
    centre = np.average(values, axis=0, weights=samples.weights)
    values -= centre
    typical = np.sqrt(np.average(np.vecdot(values, values), weights=samples.weights)) or 1.0
    has_room = may_vary or len(spans) < _FEWEST_AMPLITUDES or len(spans).bit_count() > 1
    spare = len(spans) if has_room else int(np.argmin(np.append(spans, 0)))
    scale = learnt["scale"] / typical
    return learnt | {"scale": scale, "low": -centre / typical, "constant_at": spare}


def to_amplitudes(
    rows: np.ndarray, learnt: Learnt, size: int, is_coherent: bool = False
) -> np.ndarray:
    """Rows padded to ``size``. With a constant among them, normalising keeps sign and length."""
    if not learnt and rows.shape[1] == size:
        return rows
    if rows.ndim == 3:  # density matrices
        return np.pad(rows, [(0, 0), *[(0, size - rows.shape[1])] * 2])
    amplitudes, features = np.zeros((len(rows), size), rows.dtype), rows.shape[1]
    amplitudes[:, :features] = rescale(rows, learnt)
    if is_coherent:
        _add_higher_orders(amplitudes, features, max(features, learnt["constant_at"] + 1))
    if learnt:
        amplitudes[:, learnt["constant_at"]] += 1
    return amplitudes


def _add_higher_orders(amplitudes: np.ndarray, features: int, start: int) -> None:
    """Fill the columns from ``start`` on with products of x^k / sqrt(k!), as in a coherent state.

    With all of them, the squared overlap of two rows would be the RBF kernel exp(-|x - x'|^2).
    """
    columns: dict[tuple[int, ...], int] = {(feature,): feature for feature in range(features)}
    for column, factors in zip(
        range(start, amplitudes.shape[1]), _products(features), strict=False
    ):
        lower, last = amplitudes[:, columns[factors[:-1]]], factors[-1]
        amplitudes[:, column] = lower * amplitudes[:, last] / factors.count(last) ** 0.5
        columns[factors] = column


def _products(features: int) -> Iterator[tuple[int, ...]]:
    """The factors of each, by degree, and within a degree those of fewer features first."""
    for degree in count(2):
        for distinct in range(1, degree + 1):
            for once in combinations(range(features), distinct):
                for again in combinations_with_replacement(once, degree - distinct):
                    yield tuple(sorted(once + again))
