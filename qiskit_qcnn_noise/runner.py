"""The seam between models and the places where they run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qiskit_qcnn_noise.circuits.observables import Sums
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.noise.report import NoiseReport

Gradients = tuple[np.ndarray, np.ndarray | None]
"""By the weights, and by the rows if that was asked for."""

PullBack = Callable[[np.ndarray, bool], Gradients]
"""A vector-Jacobian product: it takes a gradient by the outputs, and whether to go to the rows."""

Jacobians = tuple[np.ndarray, np.ndarray | None, np.ndarray]
"""Values, and each row's slopes by its inputs (if wanted) and by the weights."""

Slopes = tuple[np.ndarray, np.ndarray]
"""Values, and their slopes by each weight and then each wanted input, with that axis first."""

_NO_INDEX, _NO_SHIFT = np.empty((1, 0), int), np.empty((1, 0))


class WeightSets:
    """Variations of one vector: set ``s`` is ``base`` with ``shift[s]`` added at ``index[s]``."""

    def __init__(
        self, base: np.ndarray, index: np.ndarray = _NO_INDEX, shift: np.ndarray = _NO_SHIFT
    ) -> None:
        self.base, self.index, self.shift = base, index, shift

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, sets: Any) -> WeightSets:
        return WeightSets(self.base, self.index[sets], self.shift[sets])

    def within(self, weights: slice) -> WeightSets:
        """The same sets, of a run of the weights."""
        base, index = self.base[weights], self.index - weights.start
        inside = (index >= 0) & (index < len(base))
        return WeightSets(base, index * inside, self.shift * inside)

    def dense(self) -> np.ndarray:
        """A row for each set."""
        sets = self.base[None].repeat(len(self.index), 0)
        if self.index.size and sets.size:
            np.add.at(sets, (np.arange(len(sets))[:, None], self.index), self.shift)
        return sets


class Request(NamedTuple):
    """Every row under every weight set."""

    rows: np.ndarray
    sets: WeightSets


class Runner(ABC):
    """A task made ready for one place, which measures it there and says what it can do.

    Attributes:
        is_exact: Equal calls give equal values.
        scatter: The most that a measured Pauli scatters, before mitigation.
        scatter_is_known: False if that is only what somebody else's estimator claims.
        gain: The factor by which mitigation magnifies that scatter.
        has_vjp: `vjp` works.
        is_remote: A round is costly, so it should hold as many rows as there are.
        takes_densities: Rows that are states may be density matrices.
        stand_in: If its values jump as the weights change, whose slopes it gives instead: those
            with each block's true error ``"held"`` fixed, or with that of a ``"typical"`` one.
    """

    task: Task
    is_exact: bool = False
    scatter: float = 0.0
    scatter_is_known: bool = True
    gain: float = 1.0
    has_vjp: bool = False
    is_remote: bool = False
    takes_densities: bool = False
    stand_in: str = ""

    @abstractmethod
    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        """Measure in one round. Each answer is shaped (weight sets, rows, values)."""

    def values(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The values of each row under one vector of weights."""
        return self.run([Request(rows, WeightSets(weights))])[0][0]

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        """The values as measured, and the vector-Jacobian product of their mean.

        ``per_row`` keeps each row's gradient by the weights apart. ``wants_rows`` announces that
        the gradient by the rows will be asked for; by complex rows it is d/dRe + i d/dIm.
        """
        raise NotImplementedError

    def slopes(
        self, rows: np.ndarray, weights: np.ndarray, wants_rows: bool, products: int
    ) -> Slopes | None:
        """The whole Jacobian, if there is a quicker way to it than so many `vjp` products."""
        return None

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row, the most by which simulating may have left a Pauli's mean off."""
        return np.zeros(len(rows))

    def floats_per_row(self) -> int:
        """What `vjp` holds for each row if it keeps rows apart."""
        return len(self.task.weights)

    def ready(self, rows: np.ndarray) -> np.ndarray:
        """Rows in the form that is quickest to run many times."""
        return rows

    @abstractmethod
    def report(self) -> NoiseReport:
        """What noise the circuit gets."""


class Wrapper(Runner):
    """A runner around another one, like it in all that a subclass does not change.

    Attributes:
        note: Its line in the report, if any.
    """

    note = ""

    def __init__(self, inner: Runner) -> None:
        shared = (*Runner.__annotations__, "floats_per_row", "ready")
        vars(self).update({name: getattr(inner, name) for name in shared})
        self.inner = inner

    def error_bound(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.inner.error_bound(rows, weights)

    def report(self) -> NoiseReport:
        report = self.inner.report()
        report.notes += [self.note] * bool(self.note)
        return report


class Mapped(Wrapper):
    """A runner whose values are a function of the inner one's."""

    @abstractmethod
    def apply(self, values: np.ndarray) -> np.ndarray:
        """The function."""

    @abstractmethod
    def pull_back(self, values: np.ndarray, by_result: np.ndarray) -> np.ndarray:
        """The vector-Jacobian product of its mean, at these inner values."""

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [self.apply(values) for values in self.inner.run(requests)]

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        values, back = self.inner.vjp(rows, weights, per_row, wants_rows)
        return self.apply(values), lambda pull, to_rows: back(self.pull_back(values, pull), to_rows)


class Combined(Mapped):
    """A runner of observables that are sums of the inner one's Pauli strings."""

    def __init__(self, inner: Runner, sums: Sums) -> None:
        super().__init__(inner)
        self._sums = sums

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self._sums.combine(values)

    def pull_back(self, values: np.ndarray, by_result: np.ndarray) -> np.ndarray:
        return self._sums.pull_back(by_result)

    def slopes(
        self, rows: np.ndarray, weights: np.ndarray, wants_rows: bool, products: int
    ) -> Slopes | None:
        if (found := self.inner.slopes(rows, weights, wants_rows, products)) is None:
            return None
        values, slopes = found
        return self.apply(values), self.apply(slopes) - self.apply(np.zeros(values.shape[-1]))


def through_head(values: np.ndarray, head: np.ndarray | None) -> np.ndarray:
    """``values @ head``, where None is the identity."""
    return values if head is None else values @ head


def jacobians(
    source: Any,
    rows: np.ndarray,
    weights: np.ndarray,
    wants_rows: bool,
    count: int,
    head: np.ndarray | None = None,
) -> Jacobians:
    """The ``count`` values of a runner or a chain, and the Jacobians of ``values @ head``."""
    products = count if head is None else head.shape[1]
    if (found := source.slopes(rows, weights, wants_rows, products)) is not None:
        slopes, split = np.moveaxis(through_head(found[1], head), 0, -1), len(weights)
        return found[0], slopes[..., split:] if wants_rows else None, slopes[..., :split]
    values, back = source.vjp(rows, weights, True, wants_rows)
    pulls = (np.eye(1, count, index)[0] for index in range(count)) if head is None else head.T
    each = [back(np.tile(pull, (len(rows), 1)), wants_rows) for pull in pulls]
    by_weights, by_rows = zip(*each, strict=True)
    return values, np.stack(by_rows, 1) if wants_rows else None, np.stack(by_weights, 1)
