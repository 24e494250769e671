"""Which optimiser a fit takes, on which batches, and for how long."""

import math
from typing import Any, NamedTuple

from qiskit_machine_learning.optimizers import Optimizer

from qiskit_qcnn_noise.gradients.rules import SPSA, Adjoint
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.optimizers.foreign import SCIPY_WITH_GRADIENT, SCIPY_WITHOUT_GRADIENT
from qiskit_qcnn_noise.optimizers.step_rules import Adagrad, Adam, BoldDriver, StepRule
from qiskit_qcnn_noise.utils.checks import check_choice

_STEP_RULES = {"adagrad": Adagrad, "adam": Adam, "bold_driver": BoldDriver}
_MEASURED_BATCH = 200


class TrainingSchedule(NamedTuple):
    """A fit's choices, with the defaults resolved.

    Attributes:
        optimizer: A step rule, the name of a SciPy method in lower case, or a foreign optimiser.
        batch_size: None for all rows.
        epochs: None where a foreign optimiser decides.
    """

    optimizer: Any
    batch_size: int | None
    epochs: int | None

    @property
    def name(self) -> str:
        """The optimiser's, with the settings of one of ours but its number of steps."""
        optimizer = self.optimizer
        if isinstance(optimizer, StepRule):
            settings = (f"{k}={v}" for k, v in optimizer.settings.items() if k != "maxiter")
            return f"{type(optimizer).__name__}({', '.join(settings)})"
        return optimizer if isinstance(optimizer, str) else type(optimizer).__name__


def choose_schedule(
    settings: Any, network: QuantumNetwork, rows: int, iterations: int, one_epoch: bool
) -> TrainingSchedule:
    """Resolve an estimator's defaults. ``iterations`` are those that a SciPy method gets."""
    batch = settings.batch_size if (settings.batch_size or rows) < rows else None
    loss_moves = (
        not network.is_exact
        or isinstance(network.gradient, SPSA)
        or bool(batch or one_epoch or network.place.noise.attack)
    )
    optimizer = settings.optimizer
    if optimizer is None:  # a line search needs the same exact loss at each step
        optimizer = "adam" if loss_moves else "l-bfgs-b"
    optimizer = _read_optimizer(optimizer)
    epochs = iterations if isinstance(optimizer, str) else None
    if isinstance(optimizer, StepRule):
        epochs = optimizer.maxiter
        is_ours_to_batch = settings.optimizer is None and settings.batch_size is None
        is_costly = rows > _MEASURED_BATCH and not isinstance(network.gradient, Adjoint)
        if is_ours_to_batch and is_costly:
            # Each row costs many circuits, so take the usual number of steps on a part of them.
            steps = math.ceil(rows / _MEASURED_BATCH)
            batch, epochs = math.ceil(rows / steps), math.ceil(epochs / steps)
    epochs = epochs if settings.max_iter is None else settings.max_iter
    schedule = TrainingSchedule(optimizer, batch, 1 if one_epoch else epochs)
    if batch and not isinstance(optimizer, StepRule):
        raise ValueError(
            "batch_size needs one of our optimisers (BoldDriver, Adagrad, Adam); "
            f"{schedule.name} takes all rows in each step."
        )
    return schedule


def refuse_idle_parameters(
    settings: Any, defaults: type, schedule: TrainingSchedule, is_penalised: bool, one_epoch: bool
) -> None:
    """Raise if a parameter differs from its default, but could have no effect on this fit."""
    optimizer, stops_early = schedule.optimizer, settings.early_stopping
    is_named = isinstance(optimizer, str)
    ignores = getattr(optimizer, "is_gradient_ignored", optimizer in SCIPY_WITHOUT_GRADIENT)
    gradients = (not ignores, f"an optimiser that takes gradients, not {schedule.name}")
    needs = {
        "early_stopping": (not one_epoch, "fit, since partial_fit trains one epoch"),
        "validation_fraction": (stops_early, "early_stopping=True"),
        "n_iter_no_change": (stops_early, "early_stopping=True"),
        "tol": (
            is_named or stops_early or not settings.tol,
            f"early_stopping=True or a SciPy method by name, not {schedule.name}",
        ),
        "compare_clean_loss": (getattr(optimizer, "compares_losses", False), "the BoldDriver"),
        "gradient": gradients,
        "epsilon": gradients,
        "alpha": (is_penalised or not settings.alpha, "a head, whose weights it penalises"),
    }
    for name, (acts, need) in needs.items():
        if not acts and settings[name] != getattr(defaults, name):
            raise ValueError(f"{name}={settings[name]!r} would have no effect: it needs {need}.")


def _read_optimizer(optimizer: Any) -> Any:
    if isinstance(optimizer, Optimizer) or callable(optimizer):
        return optimizer
    name = optimizer.lower() if isinstance(optimizer, str) else optimizer
    name = "l-bfgs-b" if name in ("lbfgs", "l-bfgs") else name
    check_choice("optimizer", name, (*_STEP_RULES, *SCIPY_WITH_GRADIENT, *SCIPY_WITHOUT_GRADIENT))
    return _STEP_RULES[name]() if name in _STEP_RULES else name
