"""Keeps outliers and heavy tails from crowding out the other rows.

Each rule sets in gradually, and leaves data that a normal or uniform law could give as they are.
The constants were chosen on validation data: see docs/defaults.md.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from qiskit_qcnn_noise.models.validation import Samples

_KNOTS = 33
_NORMAL_QUARTILE_RANGE = 1.349
_TOO_WIDE = (1.25, 2.0)  # in widths of a normal sample: where bending begins, and where it is whole
_NEIGHBOURS = 10
_TOO_FAR = 4.0  # in bulks, where a target begins to count less


class _Distribution(NamedTuple):
    """A column's distinct values in order, and the share of the rows up to and with each."""

    values: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> _Distribution:
        values, groups = np.unique(column, return_inverse=True)
        masses = np.bincount(groups, weights)
        # The commonest value counts as the next one does, or a sparse column would be all outliers.
        levels = np.minimum(masses, np.sort(masses)[-2:][0]).cumsum()
        return cls(values, levels / levels[-1])

    def quantile(self, level: float) -> float:
        return self.values[np.searchsorted(self.levels, level)]

    def bulk(self) -> float:
        """The distance between the quartiles, widened for how little a few values say of it."""
        return (self.quantile(0.75) - self.quantile(0.25)) * (1 + 20 / len(self.values))


def bend(column: np.ndarray, weights: np.ndarray, targets: np.ndarray | None) -> np.ndarray | None:
    """The knots of a rising map of a column's range onto itself that spreads the rows out.

    First, gaps that are wider than the bulk shrink, which brings outliers in. If the range is then
    still much wider than a normal sample's, values move toward their normal scores. None stands for
    the identity. ``targets`` that follow the column into its tail keep it straight.
    """
    spread = _Distribution.of(column, weights)
    (values, levels), bulk = spread, spread.bulk()
    if len(values) < 3 or not bulk:
        return None
    gaps, beyond = np.diff(values), np.minimum(levels, 1 - levels)[:-1]
    is_wide = gaps > bulk
    gaps[is_wide] = bulk * np.clip(bulk / gaps[is_wide], np.minimum(4 * beyond[is_wide], 1), 1)
    scores = ndtri((levels - np.diff(levels, prepend=0) / 2).clip(1e-12, 1 - 1e-12))
    width = gaps.sum() / bulk * _NORMAL_QUARTILE_RANGE / np.ptp(scores)
    share = np.interp(width, _TOO_WIDE, (0, 1))
    if not (share or is_wide.any()):
        return None
    straight = _onto_unit(values)
    bent = (1 - share) * _onto_unit(np.append(0, gaps.cumsum())) + share * _onto_unit(scores)
    if targets is not None:
        rows = np.searchsorted(values, column)
        gain = _explained(straight[rows], targets, weights)
        gain -= _explained(bent[rows], targets, weights)
        bent += np.interp(gain.max() - 9 / len(rows), (0, 0.05), (0, 1)) * (straight - bent)
    evenly = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS))
    knots = np.union1d(evenly, np.flatnonzero(is_wide)[:, None] + [0, 1])
    return np.array([values[knots], values[0] + np.ptp(values) * bent[knots]])


def _onto_unit(rising: np.ndarray) -> np.ndarray:
    return (rising - rising[0]) / (rising[-1] - rising[0])


def _explained(column: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of each target's variance that a line in the column explains."""
    covariance = np.cov(column, targets.T, aweights=weights, bias=True)
    products = covariance[0, 0] * covariance.diagonal()[1:]
    return covariance[0, 1:] ** 2 / np.where(products, products, 1)


def discount_far_targets(samples: Samples) -> Samples:
    """Lower the weight of a target that is far beyond both the bulk and those of similar rows."""
    rows, targets, weights = samples
    excess, ranks = np.ones(len(rows)), None
    for column in targets.reshape(len(rows), -1).T:
        spread = _Distribution.of(column, weights)
        deviations, bulk = np.abs(column - spread.quantile(0.5)), spread.bulk()
        tail = max(abs(spread.quantile(level) - spread.quantile(0.5)) for level in (0.03, 0.97))
        for row in np.flatnonzero(deviations / _TOO_FAR > (bulk or np.inf)):
            if ranks is None:
                ranks = rankdata(rows.real.reshape(len(rows), -1), axis=0)
            nearest = np.argsort(np.square(ranks - ranks[row]).sum(axis=1))[: _NEIGHBOURS + 1]
            # The largest two may be the row's own and another outlier's.
            usual = max(np.sort(deviations[nearest])[-3:][0], tail)
            likely = max(bulk, usual * (usual / bulk / 2))  # a long tail promises a longer one
            excess[row] = max(excess[row], deviations[row] / _TOO_FAR / likely)
    if (excess == 1).all():
        return samples
    warnings.warn(
        f"y has outliers such as {targets[excess.argmax()]}, far beyond the targets of similar "
        "rows, so they count less. loss='squared_error' counts all rows in full.",
        stacklevel=2,
    )
    return samples._replace(weights=weights * excess**-4.0).select(excess < 1e3)
