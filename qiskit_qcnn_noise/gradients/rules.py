"""The gradient rules. Each gives the gradient of a loss, or Jacobians, wherever a chain runs."""

import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.gradients.frequencies import chain_frequencies
from qiskit_qcnn_noise.gradients.parameter_shift import NoShiftRule, shiftable
from qiskit_qcnn_noise.noise.formulas import suggest_epsilon
from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
from qiskit_qcnn_noise.runner import (
    Gradients,
    Jacobians,
    PullBack,
    WeightSets,
    jacobians,
    through_head,
)
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_positive
from qiskit_qcnn_noise.utils.progress import tracked

type Offsets = np.ndarray | None
"""For each input, a weight that is added to it."""


class SmallStepWarning(UserWarning):
    """The step of finite differences is so small that noise drowns the gradient."""


class BatchLoss(Protocol):
    """A loss as a function of a chain's outputs."""

    def slope(self, outputs: np.ndarray) -> np.ndarray:
        """The gradient by the outputs at the unshifted weights. A rule calls this exactly once."""

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """The loss for each of a stack of outputs."""


class GradientRule(ABC):
    """A way to differentiate. ``gradient=`` takes one, or its name."""

    def fitted_to(self, chain: Chain) -> GradientRule:
        """The rule with its defaults chosen. Raises if it cannot work on this chain."""
        return self

    def evaluations(self, chain: Chain) -> int:
        """About how many outputs of each row the rule holds at once."""
        return 1

    @abstractmethod
    def gradient(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, loss: BatchLoss, offsets: Offsets
    ) -> Gradients:
        """The gradient of a loss by the weights and, given ``offsets``, by the rows."""

    @abstractmethod
    def jacobians(
        self,
        chain: Chain,
        rows: np.ndarray,
        weights: np.ndarray,
        head: np.ndarray | None,
        wants_rows: bool,
    ) -> Jacobians:
        """The outputs, and the Jacobians of ``outputs @ head``, where None is the identity."""

    def vjp(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, wants_rows: bool
    ) -> tuple[np.ndarray, PullBack]:
        """The outputs, and their vector-Jacobian product."""

        def pull_back(pull: np.ndarray, wants_rows: bool) -> Gradients:
            floats = (self.evaluations(chain) + 2 * rows[0].size * wants_rows) * chain.num_outputs
            by_weights, by_rows = np.zeros(len(weights)), []
            chunks = [slice(None)] if chain.first.is_remote else costs.chunks(len(rows), floats)
            for chunk in tracked(chunks):
                _, of_rows, own = self.jacobians(chain, rows[chunk], weights, None, wants_rows)
                by_weights += np.tensordot(pull[chunk], own, 2)
                by_rows += [] if of_rows is None else [np.vecmat(pull[chunk], of_rows)]
            return by_weights, np.concatenate(by_rows) if wants_rows else None

        return chain.outputs(rows, weights), pull_back


class _ChainRule(GradientRule):
    """A rule that multiplies the stages' vector-Jacobian products."""

    def _with_vjp(self, chain: Chain, wants_rows: bool) -> Chain:
        return chain

    def gradient(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, loss: BatchLoss, offsets: Offsets
    ) -> Gradients:
        outputs, back = self.vjp(chain, rows, weights, wants_rows := offsets is not None)
        return back(loss.slope(outputs), wants_rows)

    def jacobians(
        self,
        chain: Chain,
        rows: np.ndarray,
        weights: np.ndarray,
        head: np.ndarray | None,
        wants_rows: bool,
    ) -> Jacobians:
        source = self._with_vjp(chain, wants_rows)
        return jacobians(source, rows, weights, wants_rows, chain.num_outputs, head)

    def vjp(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, wants_rows: bool
    ) -> tuple[np.ndarray, PullBack]:
        return self._with_vjp(chain, wants_rows).vjp(rows, weights, False, wants_rows)


@register
@dataclass(frozen=True)
class Adjoint(_ChainRule):
    """The exact gradient, from one pass back through the simulator.

    Under Gaussian noise or shots the outputs are noisy, and their slopes those of the mean.
    """

    def fitted_to(self, chain: Chain) -> GradientRule:
        if not chain.first.has_vjp:
            raise ValueError(
                "The adjoint gradient needs our simulator. On a backend or an estimator, use "
                "'finite_difference', 'parameter_shift' or 'spsa'."
            )
        return self


@register
@dataclass(frozen=True)
class ParameterShift(_ChainRule):
    """The exact gradient from shifted circuits: two for each rotation that is compiled."""

    def _with_vjp(self, chain: Chain, wants_rows: bool) -> Chain:
        return shiftable(chain, wants_rows)[0]

    def fitted_to(self, chain: Chain) -> GradientRule:
        self.evaluations(chain)
        return self

    def evaluations(self, chain: Chain) -> int:
        return shiftable(chain, False)[1]


@register
@dataclass(frozen=True)
class FiniteDifference(GradientRule):
    """Central differences of the loss, each side really evaluated, with noise of its own.

    Args:
        epsilon: The step to each side. By default each weight gets the step of `suggest_epsilon`,
            for the noise and for how fast the outputs turn with that weight.
    """

    epsilon: float | None = None
    is_suited: bool = field(default=False, init=False, repr=False, compare=False)
    """``epsilon`` is the default, and so the step for a frequency of 1."""

    def __post_init__(self) -> None:
        if self.epsilon is not None:
            check_positive("epsilon", self.epsilon)

    def fitted_to(self, chain: Chain) -> GradientRule:
        return self.suited(chain.first.scatter, self._speed(chain))

    def suited(self, scatter: float, frequency: float = 1.0) -> FiniteDifference:
        """The rule with a step for values that scatter so much, unless it has its own."""
        best = suggest_epsilon(scatter / 2, frequency=frequency)
        if self.epsilon is None:
            suited = replace(self, epsilon=best)
            object.__setattr__(suited, "is_suited", True)
            return suited
        if self.epsilon < scatter:
            warnings.warn(
                f"epsilon={self.epsilon:g} is below a measured value's scatter, {scatter:.2g}, so "
                f"noise will drown the gradient. About {best:.2g} suits it, and is the default.",
                SmallStepWarning,
                stacklevel=2,
            )
        return self

    def sets(self, base: np.ndarray, frequencies: np.ndarray, chain: Any = None) -> WeightSets:
        """No step, then a step up along each direction, then a step down along each."""
        index, signs = self._directions(len(base), chain)
        still, steps = np.zeros((1, index.shape[1]), int), signs * self.epsilon / frequencies[index]
        return WeightSets(base, np.vstack([still, index, index]), np.vstack([still, steps, -steps]))

    def _frequencies(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, kind: str
    ) -> np.ndarray:
        # A journal of format 1 holds jobs with one step for all weights.
        if self.is_suited and not getattr(chain.place.device, "replays_format_1", False):
            return chain_frequencies(chain, rows, weights, kind)
        return np.ones(len(weights) if kind == "weight" else rows.shape[1])

    def slopes(self, sets: WeightSets, at_shifts: np.ndarray) -> np.ndarray:
        """The slope by each weight, from the values at all `sets` but the first."""
        up, down = np.split(at_shifts, 2)
        return self._gather((up - down) / 2, sets.shift[1 : 1 + len(up)])

    def _speed(self, chain: Chain) -> float:
        """How much faster than one angle a step turns the output. Later stages magnify it."""
        return 1.0 if len(chain.stages) == 1 else 2.0

    def _directions(self, count: int, chain: Any) -> tuple[np.ndarray, np.ndarray]:
        """The weights that each direction moves, and to which side."""
        return np.arange(count)[:, None], np.ones((count, 1))

    def _gather(self, rises: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return (rises.T / steps[:, 0]).T

    def evaluations(self, chain: Chain) -> int:
        return 1 + 2 * chain.num_weights

    def gradient(
        self, chain: Chain, rows: np.ndarray, weights: np.ndarray, loss: BatchLoss, offsets: Offsets
    ) -> Gradients:
        sets = self.sets(weights, self._frequencies(chain, rows, weights, "weight"), chain)
        outputs = chain.shifted(rows, sets)
        pull, by_rows = loss.slope(outputs[0]), None
        if offsets is not None:
            by_rows = self.slopes(sets, np.vecdot(outputs[1:], pull))[offsets].T
        return self.slopes(sets, loss.values(outputs[1:])), by_rows

    def jacobians(
        self,
        chain: Chain,
        rows: np.ndarray,
        weights: np.ndarray,
        head: np.ndarray | None,
        wants_rows: bool,
    ) -> Jacobians:
        sets = self.sets(weights, self._frequencies(chain, rows, weights, "weight"), chain)
        outputs = chain.shifted(rows, sets)
        by_weights, by_rows = (
            np.moveaxis(self.slopes(sets, through_head(outputs[1:], head)), 0, -1),
            None,
        )
        if wants_rows:
            frequencies = self._frequencies(chain, rows, weights, "input")
            moves = self.sets(np.zeros(rows.shape[1]), frequencies, chain)
            moved = (rows + moves[1:].dense()[:, None, :]).reshape(-1, rows.shape[1])
            at_shifts = chain.outputs(moved, weights).reshape(-1, *outputs.shape[1:])
            by_rows = np.moveaxis(self.slopes(moves, through_head(at_shifts, head)), 0, -1)
        return outputs[0], by_rows, by_weights


@register
@dataclass(frozen=True)
class SPSA(FiniteDifference):
    """Central differences along random directions of plus and minus ones.

    Args:
        epsilon: The step of each weight. By default it suits the noise.
        directions: How many directions to average. Each costs two evaluations.
    """

    directions: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("directions", self.directions)

    def _speed(self, chain: Chain) -> float:
        return super()._speed(chain) * max(chain.num_weights, 1) ** 0.25

    def _directions(self, count: int, chain: Any) -> tuple[np.ndarray, np.ndarray]:
        signs = chain.place.rng.choice([-1.0, 1.0], (self.directions, count))
        return np.broadcast_to(np.arange(count), signs.shape), signs

    def _gather(self, rises: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.tensordot(1 / steps.T, rises, 1) / self.directions

    def evaluations(self, chain: Chain) -> int:
        return 1 + 2 * self.directions


_RULES: dict[str, type[GradientRule]] = {
    "adjoint": Adjoint,
    "finite_difference": FiniteDifference,
    "parameter_shift": ParameterShift,
    "spsa": SPSA,
}


def choose_rule(gradient: Any, epsilon: float | None, chain: Chain) -> GradientRule:
    """The rule for ``gradient=`` and ``epsilon=``, fitted to a chain.

    Left out, it is the adjoint where outputs are exact, and else one that a device could measure.
    """
    if gradient is None:
        if epsilon is None and not chain.first.scatter_is_known:
            with suppress(NoShiftRule):  # right however precise the values turn out to be
                return ParameterShift().fitted_to(chain)
        gradient = "adjoint" if epsilon is None and chain.first.is_exact else "finite_difference"
    rule = getattr(gradient, "rule", gradient)
    if rule is not gradient and not _runs_on(chain, gradient.estimator):
        raise ValueError(
            f"This {type(gradient).__name__} has another estimator than the network runs on, and a "
            "gradient runs where its network does. Pass that one as estimator= too."
        )
    if not isinstance(rule, GradientRule):
        rule = _RULES[check_choice("gradient", gradient, _RULES)]()
    if epsilon is not None:
        if not isinstance(rule, FiniteDifference):
            raise ValueError(f"epsilon is the step of finite differences and SPSA, not of {rule}.")
        rule = replace(rule, epsilon=epsilon)
    return rule.fitted_to(chain)


def _runs_on(chain: Chain, estimator: Any) -> bool:
    own = chain.place.estimator
    if own is None and not chain.first.is_remote:
        own = ExactEstimator(list(chain.place.noise.models))
    return own is estimator or fingerprint(own) == fingerprint(estimator)
