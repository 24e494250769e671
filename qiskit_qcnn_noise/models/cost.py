"""The price of a prediction or a fit on a device, from a dry run of the model's own code."""

import copy
import math
from dataclasses import dataclass
from typing import Any

from qiskit_qcnn_noise.hardware.counting import CountingDevice
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.models.schedule import TrainingSchedule
from qiskit_qcnn_noise.models.training import Plan
from qiskit_qcnn_noise.optimizers.step_rules import StepRule
from qiskit_qcnn_noise.transpiling.targets import expected_fidelity, two_qubit_depth

_LBFGS_GRADIENTS_PER_STEP = 42  # SciPy's line search takes up to 21, and may start over once


@dataclass(frozen=True)
class Cost:
    """The price of a call: what it would send to a device.

    Attributes:
        jobs: The jobs.
        circuits: The circuits, each counted once for every set of values it runs with.
        shots: The shots of all circuits together.
        qpu_seconds: IBM's estimate: 2 s a job, and for each shot the repetition delay and the
            circuit's length. NaN on another maker's backend.
        two_qubit_depth: That of the deepest circuit. Where each row or weight set has a circuit
            of its own, three are compiled to find it.
        expected_fidelity: The chance that no gate or measurement of the worst of those circuits
            fails, by the device's calibration.
        kind: ``"exact"``; ``"upper bound"`` if the fit may stop early; or ``"typical"`` for a
            foreign optimiser that may ask for more or less, depending on what it measures.
    """

    jobs: int
    circuits: int
    shots: int
    qpu_seconds: float
    two_qubit_depth: int
    expected_fidelity: float
    kind: str

    def __str__(self) -> str:
        return (
            f"jobs {self.jobs:,}, circuits {self.circuits:,}, shots {self.shots:,}, "
            f"QPU seconds {self.qpu_seconds:,.1f} ({self.kind} counts); two-qubit depth "
            f"{self.two_qubit_depth:,}, expected fidelity {self.expected_fidelity:.2g}"
        )


def estimate_cost(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Cost:
    """Price ``estimator.predict(X)`` or, given ``y``, ``estimator.fit(X, y)``, gradients included.

    Nothing is submitted.

    Args:
        estimator: One of this package's estimators, with a ``backend``. It is not changed.
        X: The rows to predict, or to train on.
        y: Their targets, to price a fit.
        sample_weight: Their weights in that fit. Rows of weight 0 are not run.

    Example:
        >>> cost = qn.estimate_cost(model.using(backend=FakeFez()), X_test)
        >>> cost.qpu_seconds
    """
    if not hasattr(estimator, "plan_fit"):
        raise TypeError(
            f"estimate_cost takes one of this package's estimators, got a "
            f"{type(estimator).__name__}. For a pipeline, price its last step on transformed data."
        )
    twin = _dry_copy(estimator)
    if y is None:
        usage, kind = _predict(twin, X), "exact"
    else:
        schedule = twin.plan_fit(X, y, sample_weight).schedule
        usage, kind = _fit(twin, schedule, X, y, sample_weight)
        if kind == "exact" and _certain_epochs(estimator, schedule) != schedule.epochs:
            kind = "upper bound"
    circuits, target = twin.backend.sample_circuits(), twin.backend.target
    depth = max(map(two_qubit_depth, circuits), default=0)
    fidelity = min((expected_fidelity(circuit, target) for circuit in circuits), default=1.0)
    return Cost(**vars(usage), two_qubit_depth=depth, expected_fidelity=fidelity, kind=kind)


def check_affordable(model: Any, plan: Plan, *data: Any) -> None:
    """See that a fit which is certain to pass its budget is refused before its first job."""
    device = plan.network.place.device
    if device is None or isinstance(device, CountingDevice) or device.budget.left() == math.inf:
        return
    if epochs := _certain_epochs(model, plan.schedule):
        device.expect(_epoch(_dry_copy(model), *data) * epochs)


def certain_usage(model: Any, X: Any, y: Any = None) -> Usage:
    """The least that a prediction sends or, given ``y``, a fit."""
    twin = _dry_copy(model)
    if y is None:
        return _predict(twin, X)
    epochs = _certain_epochs(model, twin.plan_fit(X, y).schedule)
    return _epoch(twin, X, y) * epochs if epochs else Usage()


def _dry_copy(model: Any) -> Any:
    if model.backend is None:
        raise ValueError(
            "Only a run on a backend has a price. Set backend=, or for a fitted model pass "
            "model.using(backend=...)."
        )
    twin = copy.copy(model)
    twin.backend = CountingDevice(model.backend, model.shots, model.device_options)
    twin.random_state = 0
    twin.checkpoint = twin.callback = None
    twin.verbose = twin.track_clean_loss = twin.compare_clean_loss = False
    return twin


def _predict(twin: Any, X: Any) -> Usage:
    if twin.__sklearn_is_fitted__():
        twin.predict(X)
    else:  # the counts depend on the inputs alone
        twin.untrained_outputs(X)
    return twin.backend.usage


def _fit(twin: Any, schedule: TrainingSchedule, *data: Any) -> tuple[Usage, str]:
    optimizer, epochs = schedule.optimizer, schedule.epochs or 0
    if isinstance(optimizer, StepRule):
        return _epoch(twin, *data) * epochs, "exact"
    if optimizer == "l-bfgs-b":
        twin.optimizer, twin.tol = "adam", 0  # whose epoch is one gradient
        return _epoch(twin, *data) * (1 + _LBFGS_GRADIENTS_PER_STEP * epochs), "upper bound"
    if twin.early_stopping:
        twin.n_iter_no_change = 2**62
    return twin.fit(*data).backend.usage, "typical"


def _epoch(twin: Any, *data: Any) -> Usage:
    twin.max_iter = 1
    return twin.fit(*data).backend.usage


def _certain_epochs(model: Any, schedule: TrainingSchedule) -> int:
    """Those that no callback, checkpoint, optimiser or validation loss can spare."""
    if model.callback or model.checkpoint or not isinstance(schedule.optimizer, StepRule):
        return 0
    epochs = schedule.epochs or 0
    return min(epochs, model.n_iter_no_change + 1) if model.early_stopping else epochs
