"""The parameters that all estimators share."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from qiskit_qcnn_noise.utils.checks import check_count, check_interval, check_range

PLACE = ("noise", "backend", "estimator", "shots", "mitigation", "device_options", "block_noise")
"""The parameters that say where a model runs."""


@dataclass(repr=False, eq=False, kw_only=True)
class Parameters(BaseEstimator):
    """The parameters that all estimators share.

    Args:
        noise: `GaussianNoise`, `DepolarizingNoise`, `AdversarialNoise`, an Aer ``NoiseModel``, or
            a list of them. It acts in ``fit`` and ``predict`` alike; the adversary only in ``fit``.
        backend: A fake or real backend, a ``Session`` or a ``Batch``.
        estimator: Any V2 estimator.
        shots: The shots of each value. Without them the simulator is exact.
        mitigation: A depolarizing probability to divide out of each measured Pauli.
        device_options: `DeviceOptions` for ``backend``.
        block_noise: ``"channel"`` follows each SU(N) block with one channel. ``"gates"`` gives each
            gate of its synthesis its noise, for predictions only.
        gradient: ``"adjoint"``, ``"finite_difference"``, ``"parameter_shift"``, ``"spsa"`` or a
            rule. By default the adjoint where outputs are exact, else one a device could measure.
        epsilon: The step of finite differences and SPSA. By default it suits the noise.
        optimizer: `BoldDriver`, `Adagrad` or `Adam`, or its name in snake case; the name of a SciPy
            method; an upstream ``Optimizer``; or a function like ``scipy.optimize.minimize``. By
            default L-BFGS where the loss is exact and fixed, and else Adam.
        max_iter: The most epochs. For SciPy's and upstream's optimisers, each step is an epoch.
        batch_size: The rows of each step, for our own optimisers. By default all; or at most 200
            where the optimiser is left out too and the gradient is measured under noise.
        tol: SciPy's ``tol``, and the least gain that counts for early stopping.
        loss: ``"cross_entropy"``, ``"squared_error"`` or a loss object.
        alpha: The L2 penalty on the head's matrix, scaled as in scikit-learn's linear models. A
            QMLP's input scales and CRZ angles bear a multiple of it.
        init_range: The first weights are uniform in this range. None is the class's own choice.
        early_stopping: Hold out ``validation_fraction`` of the data, stop once its loss has not
            fallen for ``n_iter_no_change`` epochs, and go back to the best weights.
        validation_fraction: See ``early_stopping``.
        n_iter_no_change: See ``early_stopping``.
        track_clean_loss: Also record, after each epoch, the loss without noise or penalty.
        compare_clean_loss: Let the bold driver compare that loss, which no device could measure.
        warm_start: Let ``fit`` go on from the present weights and optimiser state.
        checkpoint: A file that ``fit`` keeps up to date, and that the same call resumes from.
        callback: Called after each step with the new weights and the loss that the step saw. It may
            raise ``StopIteration`` to end the fit.
        verbose: Show a progress bar.
        random_state: Fixes the whole run, noise included.
    """

    noise: Any = None
    backend: Any = None
    estimator: Any = None
    shots: int | None = None
    mitigation: float | None = None
    device_options: Any = None
    block_noise: str = "channel"
    gradient: Any = None
    epsilon: float | None = None
    optimizer: Any = None
    max_iter: int | None = None
    batch_size: int | None = None
    tol: float = 1e-6
    loss: Any = None
    alpha: float = 0.1
    init_range: tuple[float, float] | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    track_clean_loss: bool = False
    compare_clean_loss: bool = False
    warm_start: bool = False
    checkpoint: Any = None
    callback: Any = None
    verbose: bool | int = False
    random_state: Any = None

    def _check_parameters(self) -> None:
        for name, least in (("max_iter", 0), ("batch_size", 1)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        check_count("n_iter_no_change", self.n_iter_no_change)
        check_range("tol", self.tol)
        check_range("alpha", self.alpha)
        check_range("validation_fraction", self.validation_fraction, 1e-9, 1 - 1e-9)
        if self.init_range is not None:
            check_interval("init_range", self.init_range)
        if not (self.callback is None or callable(self.callback)):
            raise TypeError(f"callback must be callable, got {self.callback!r}.")
