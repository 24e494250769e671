"""The base of all estimators."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from qiskit.circuit import QuantumCircuit
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Bunch
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from qiskit_qcnn_noise.models import validation
from qiskit_qcnn_noise.models.cost import check_affordable
from qiskit_qcnn_noise.models.encoding import Learnt, learn_range, rescale
from qiskit_qcnn_noise.models.schedule import choose_schedule
from qiskit_qcnn_noise.models.training import Plan, Trained, TrainingState, history_table, train
from qiskit_qcnn_noise.models.validation import Samples, in_double
from qiskit_qcnn_noise.neural_networks.circuit_network import CircuitNetwork
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.storage.checkpoints import Checkpoint
from qiskit_qcnn_noise.storage.models import pack_model
from qiskit_qcnn_noise.utils.threads import single_blas_thread

PLACE = ("noise", "backend", "estimator", "shots", "mitigation", "device_options", "block_noise")
"""The parameters that say where a model runs."""

_NOT_PART_OF_A_FIT = ("backend", "shots", "device_options", "checkpoint", "callback", "verbose")
_STATE = (
    *("n_features_in_", "feature_names_in_", "classes_", "weights_", "n_iter_"),
    *("_inputs", "_targets", "_architecture", "_copies"),
)


@dataclass(repr=False, eq=False, kw_only=True)
class Model(BaseEstimator, ABC):
    """A scikit-learn estimator around a quantum network: the base of `Classifier` and `Regressor`.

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

    Attributes:
        network_: The network, where the model runs.
        weights_: Its weights.
        history_: A row for each epoch. ``attrs`` records the defaults that were chosen.
        n_iter_: The number of epochs trained.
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

    network_type: ClassVar[type[QuantumNetwork]] = CircuitNetwork
    """The class of the network."""
    _default_loss: ClassVar[str]
    _iterations = 200  # those of a SciPy method
    _first_head = 0.1  # the largest of the head's first weights
    _needs_place = None  # the name of a backend or estimator that a file did not hold

    # What a kind of model defines.

    @abstractmethod
    def design(self, num_outputs: int) -> dict[str, Any]:
        """The arguments of `network_type` for ``n_features_in_`` features and so many outputs."""

    def first_angles(self, network: QuantumNetwork, draws: np.ndarray) -> np.ndarray:
        """The first weights of the network's circuits, from uniform ``draws`` in [-1, 1]."""
        return draws

    def penalty(self, network: QuantumNetwork, total: float) -> np.ndarray:
        """For each weight, the factor of half its square in the mean loss of ``total`` rows."""
        factors = np.zeros(network.num_weights)
        factors[network.chain.num_weights :][: network.head.matrix_size] = self.alpha / total
        return factors

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        """Check ``X``, and return it as an array."""
        return validation.read_table(self, X, reset)

    def _learn_inputs(self, samples: Samples) -> Learnt:
        """What `_encode` needs to know of the training data."""
        return learn_range(samples.rows, getattr(self, "feature_range", None))

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        return rescale(rows, self._inputs)

    # What `Classifier` and `Regressor` define.

    @abstractmethod
    def _read_targets(self, y: np.ndarray, reset: bool, classes: Any) -> np.ndarray:
        """Check ``y``, and return it as class indices or numbers."""

    def _weigh(self, samples: Samples) -> Samples:
        """The samples with the weights that they have in training."""
        return samples

    @abstractmethod
    def _learn_targets(self, samples: Samples) -> Learnt:
        """What the targets need, with the number of ``"outputs"``."""

    @abstractmethod
    def _loss_targets(self, targets: np.ndarray, objective: Objective) -> np.ndarray:
        """Targets as the loss takes them."""

    @abstractmethod
    def score_outputs(self, outputs: np.ndarray, data: Data) -> float:
        """What ``score`` would say of the network's ``outputs`` on ``data``."""

    # Fitting.

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train afresh, or further with ``warm_start``. Ctrl-C leaves what was learnt so far."""
        return self._fit(X, y, sample_weight)

    def plan_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Plan:
        """What `fit` would do with these arguments. Nothing is run or changed."""
        return copy.copy(self)._plan(X, y, sample_weight)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, one_epoch: bool = False, classes: Any = None
    ) -> Self:
        draft = copy.copy(self)  # so that a failure before the first step changes nothing
        checkpoint = Checkpoint(self.checkpoint) if self.checkpoint and not one_epoch else None

        def between_epochs(state: TrainingState) -> None:
            if checkpoint is not None:
                so_far = Trained(state.progress["weights"], state.copy())
                stream = copy.deepcopy(plan.network.place.rng)
                checkpoint.offer(lambda: draft._with(plan, so_far)._pack(stream, plan.identity))

        with single_blas_thread:
            plan = draft._plan(X, y, sample_weight, one_epoch, classes)
            if plan.network.place.device is not None and not one_epoch:
                check_affordable(self, plan, X, y, sample_weight)
            trained = train(plan, between_epochs)
        self.__dict__ = draft._with(plan, trained).__dict__
        if checkpoint is not None:
            checkpoint.flush(None if trained.error else self.to_bytes)
        if trained.error:
            raise trained.error
        return self

    def _plan(
        self, X: Any, y: Any, sample_weight: Any, one_epoch: bool = False, classes: Any = None
    ) -> Plan:
        """Do all that can fail on bad input, learn the scaling and build the network."""
        settings = Bunch(**{field.name: getattr(self, field.name) for field in fields(self)})
        validation.check_parameters(settings)
        if one_epoch:
            settings.update(early_stopping=False, checkpoint=None)
        goes_on = (one_epoch or self.warm_start) and self.__sklearn_is_fitted__()
        samples = self._weigh(self._samples(X, y, sample_weight, not goes_on, classes))
        if not samples.weights.all():
            samples = Samples(*(column[samples.weights > 0] for column in samples))
        seed = validation.read_seed(self.random_state)
        if not goes_on:
            self._learn(samples)
        stream = copy.deepcopy(self.network_.place.rng) if goes_on else seed
        self._architecture = self.design(self._targets["outputs"])
        network = self._connect(stream, gradient=self.gradient, epsilon=self.epsilon)
        if goes_on and network.num_weights != len(self.weights_):
            raise ValueError(
                f"These parameters make a network of {network.num_weights} weights, but "
                f"training is to go on from {len(self.weights_)}. Set warm_start=False."
            )
        sees_all_rows = self.batch_size is None and not self.early_stopping
        if network.is_exact and sees_all_rows and samples.rows.dtype != object:
            samples = validation.merge_repeats(samples)
            if not goes_on:
                self._learn(samples)  # again, so that not even rounding depends on the rows' order
        if one_epoch and not goes_on:
            self._check_scaling(samples.rows[:1])
        schedule = choose_schedule(
            settings, network, len(samples.rows), self._iterations, one_epoch
        )
        objective, data = self._data(network, samples)
        needed, present = self._targets["outputs"], network.head.num_outputs
        if present != needed and not (is_classifier(self) and (needed, present) == (2, 1)):
            raise ValueError(f"y needs {needed} outputs, but the network has {present}.")
        clean = previous = resumed = None
        if self.track_clean_loss or self.compare_clean_loss:
            clean = self._data(self.network_type(**self._architecture), samples)
        if goes_on:
            previous = self._state.copy()
            previous.progress["weights"] = self.weights_.copy()
        identity = ""
        if self.checkpoint or network.place.device:
            identity = self._identify(samples, self.weights_ if goes_on else None)
        if settings.checkpoint and (left := Checkpoint(self.checkpoint).unfinished(identity)):
            resumed = TrainingState(**left["state"]["record"]), left["state"]["stream"]
        return Plan(
            name=type(self).__name__,
            settings=settings,
            network=network,
            samples=samples,
            objective=objective,
            data=data,
            clean=clean,
            penalty=self.penalty(network, samples.weights.sum()),
            schedule=schedule,
            score=self.score_outputs,
            identity=identity,
            seed=seed,
            first_weights=partial(self._first_weights, network),
            previous=previous,
            resumed=resumed,
        )

    def _learn(self, samples: Samples) -> None:
        self._inputs: Learnt = self._learn_inputs(samples)
        self._targets: Learnt = self._learn_targets(samples)
        self._copies = 0

    def _check_scaling(self, row: np.ndarray) -> None:
        """If both infinities encode alike, every range is one point and all rows would too."""
        encode = self._encode
        if row.dtype.kind == "f" and np.array_equal(encode(row - np.inf), encode(row + np.inf)):
            raise ValueError(
                "The first call of partial_fit fixes each feature's range, but no feature varies "
                "in it. Start with a batch that spans the data."
            )

    def _identify(self, samples: Samples, start: np.ndarray | None) -> str:
        """Checkpoints and journals are found by this digest, so it must never change."""
        settings = {k: v for k, v in self.get_params(False).items() if k not in _NOT_PART_OF_A_FIT}
        shots = self.shots if self.backend is None else None  # a device's journal knows its own
        return fingerprint(type(self).__name__, settings, shots, start, *samples)

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        count = int(network.num_weights)
        if self.init_range is not None:
            return random.uniform(*self.init_range, size=count)
        draws = random.uniform(-1, 1, size=count)
        angles, head = np.split(draws, [network.chain.num_weights])
        return np.append(self.first_angles(network, angles), self._first_head * head)

    def _with(self, plan: Plan, trained: Trained) -> Self:
        """A copy that holds what was learnt."""
        twin, state = copy.copy(self), trained.state
        twin.weights_, twin._state, twin._needs_place = trained.weights.copy(), state, None
        twin.history_, twin.n_iter_ = history_table(plan, state), len(state.history)
        return twin

    # Data.

    def _samples(
        self, X: Any, y: Any, sample_weight: Any, reset: bool = False, classes: Any = None
    ) -> Samples:
        y, rows = validation.read_targets(y), in_double(self._read(X, reset))
        check_consistent_length(rows, y)
        targets = self._read_targets(y, reset, classes)
        return Samples(rows, targets, validation.read_sample_weight(sample_weight, len(rows)))

    def _data(self, network: QuantumNetwork, samples: Samples) -> tuple[Objective, Data]:
        objective = network.objective(self._default_loss if self.loss is None else self.loss)
        rows, targets = self._encode(samples.rows), self._loss_targets(samples.targets, objective)
        return objective, network.data(objective, rows, targets, samples.weights)

    def encode(self, X: Any) -> np.ndarray:
        """The rows ``X`` as ``network_`` takes them."""
        check_is_fitted(self)
        return self._encode(in_double(self._read(X, reset=False)))

    def objective(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Objective, Data]:
        """The loss as a function of the weights, and these samples as it takes them."""
        return self._data(self.network_, self._samples(X, y, sample_weight))

    def untrained_outputs(self, X: Any) -> np.ndarray:
        """The outputs on ``X`` of a network designed for it and two classes, at first weights."""
        twin = copy.copy(self)
        rows = in_double(twin._read(X, reset=True))
        twin.__dict__.update(classes_=np.arange(2))
        twin._inputs = twin._learn_inputs(Samples(rows, np.zeros(len(rows)), np.ones(len(rows))))
        twin._architecture = twin.design(2)
        network = twin._connect(0)
        weights = twin._first_weights(network, np.random.RandomState(0))
        return network.forward(twin._encode(rows), weights)

    # A fitted model.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _connect(self, seed: Any, **options: Any) -> QuantumNetwork:
        """Build the network where the parameters say."""
        place = {name: getattr(self, name) for name in PLACE}
        self._network = self.network_type(**self._architecture, **place, seed=seed, **options)
        self._built_for = {
            name: copy.copy(v) if isinstance(v, list) else v for name, v in place.items()
        }
        return self._network

    @property
    def network_(self) -> QuantumNetwork:
        """The network. It follows `set_params` of the parameters that say where it runs."""
        check_is_fitted(self)
        if self._needs_place and self.backend is None and self.estimator is None:
            raise ValueError(
                f"This model was set to run on the {self._needs_place}, which files do not hold. "
                "Say where it runs with using(...); using() alone is the exact simulator."
            )
        if not all(_same(getattr(self, name), value) for name, value in self._built_for.items()):
            self._connect(copy.deepcopy(self._network.place.rng))
        return self._network

    def using(
        self,
        *,
        noise: Any = None,
        backend: Any = None,
        estimator: Any = None,
        shots: int | None = None,
        mitigation: float | None = None,
        device_options: Any = None,
        block_noise: str = "channel",
        random_state: Any = None,
    ) -> Self:
        """A fitted copy that runs elsewhere. What is not named goes back to exact.

        Each copy draws noise of its own, which the model's seed fixes unless ``random_state`` does.
        """
        check_is_fitted(self)
        if Mixture.of(noise).adversary:
            raise ValueError(
                "AdversarialNoise needs labels, so it acts in training only. To attack a fitted "
                "model and score it, call qiskit_qcnn_noise.attack(model, X, y, budget)."
            )
        twin = self._copy()
        values = (noise, backend, estimator, shots, mitigation, device_options, block_noise)
        twin.__dict__.update(zip(PLACE, values, strict=True), _needs_place=None)
        twin._connect(random_state)
        if random_state is None and not twin._network.is_exact:
            self._copies += 1
            twin._network.place.reseed([self._state.seed, 3, self._copies])
        return twin

    def _copy(self) -> Self:
        twin = copy.copy(self)
        twin.weights_, twin.history_ = self.weights_.copy(), self.history_.copy()
        twin._state, twin.checkpoint = self._state.copy(), None
        return twin

    def _map_outputs(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """``finish`` of the network's outputs, in chunks so that memory stays flat."""
        network, rows = self.network_, self._read(X, reset=False)
        chunks = network.chunks(rows, 8 * (network.num_inputs + network.chain.num_outputs))
        results = None
        for chunk in chunks:
            part = finish(network.forward(self._encode(in_double(rows[chunk])), self.weights_))
            if results is None:
                results = np.empty((len(rows), *part.shape[1:]), part.dtype)
            results[chunk] = part
        return np.asarray(results)

    def mean_loss(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The loss that the model trains on, without the penalty, where the model runs."""
        objective, data = self.objective(X, y, sample_weight)
        return objective.mean(self.network_.forward(data.rows, self.weights_), data)

    def refit_head(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy whose head is trained again, on outputs measured once where the model runs."""
        network = self.network_
        if not network.head.num_weights:
            raise ValueError("This model has no classical head to refit.")
        samples = self._weigh(self._samples(X, y, sample_weight))
        objective, data = self._data(network, samples)
        features = network.features(data.rows, self.weights_)
        split = network.chain.num_weights
        penalty = self.penalty(network, samples.weights.sum())[split:]
        twin = self._copy()
        twin._connect(copy.deepcopy(network.place.rng))
        twin.weights_[split:] = objective.best_head(
            data._replace(rows=features), self.weights_[split:], penalty
        )
        return twin

    def noise_report(self) -> NoiseReport:
        """Which gates get which noise, and which get none."""
        return self.network_.noise_report()

    def mitigate(self, X: Any = None, *, p: float | None = None) -> Self:
        """A copy that divides depolarizing noise out of each measured Pauli.

        Give its probability ``p``, or rows ``X`` whose circuits serve to estimate it: they run
        where the model does, and on the exact simulator.
        """
        if (X is None) == (p is None):
            raise ValueError("Give mitigate either rows X to calibrate on, or p.")
        network = self.network_
        twin = self._copy()
        twin.mitigation = (
            p if X is None else network.estimate_depolarizing(self.encode(X), self.weights_)
        )
        twin._connect(copy.deepcopy(network.place.rng))
        return twin

    def bound_circuits(self, X: Any) -> list[list[QuantumCircuit]]:
        """For each row, each stage's circuit with all values filled in, for QPY or OpenQASM 3."""
        return [self._network.bound_circuits(row, self.weights_) for row in self.encode(X)]

    # Files.

    def to_bytes(self) -> bytes:
        """The bytes that `save` writes."""
        check_is_fitted(self)
        return self._pack(self._network.place.rng)

    def _pack(self, stream: np.random.Generator, unfinished: str | None = None) -> bytes:
        state = {name: getattr(self, name) for name in _STATE if hasattr(self, name)}
        state |= {"history": self.history_, "record": vars(self._state), "stream": stream}
        state["_unfinished"] = unfinished
        return pack_model(type(self), self.get_params(deep=False), state, self._needs_place)

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """The fitted model that the ``content`` of a file describes."""
        model, state = cls(**content["settings"]), content["state"]
        model.__dict__.update({name: state[name] for name in _STATE if name in state})
        model.history_, model._state = state["history"], TrainingState(**state["record"])
        model._needs_place = content["place"]
        count = model._connect(state["stream"]).num_weights
        if model.weights_.shape != (count,) or not np.isfinite(model.weights_).all():
            raise ValueError(f"The network needs {count} finite weights.")
        return model


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return first is second or (isinstance(first, int | float | str) and first == second)
