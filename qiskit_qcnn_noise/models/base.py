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

from qiskit_qcnn_noise.execution.place import MAX_ERROR
from qiskit_qcnn_noise.hardware.backends import portable
from qiskit_qcnn_noise.models import encoding, validation
from qiskit_qcnn_noise.models.contents import Content, check_size, check_weights, idle_network
from qiskit_qcnn_noise.models.cost import check_affordable
from qiskit_qcnn_noise.models.encoding import Learnt
from qiskit_qcnn_noise.models.identity import CHANGED_DEFAULTS, identify, identify_as_formerly
from qiskit_qcnn_noise.models.penalties import Penalty, usual
from qiskit_qcnn_noise.models.schedule import (
    TrainingSchedule,
    choose_schedule,
    refuse_idle_parameters,
)
from qiskit_qcnn_noise.models.training import Plan, Trained, TrainingState, history_table, train
from qiskit_qcnn_noise.models.validation import Samples, in_double
from qiskit_qcnn_noise.neural_networks.circuit_network import CircuitNetwork
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.storage.checkpoints import Checkpoint
from qiskit_qcnn_noise.storage.snapshots import is_same, renewed, warn_of_edits
from qiskit_qcnn_noise.utils.progress import tracked
from qiskit_qcnn_noise.utils.threads import single_blas_thread

PLACE = (
    *("noise", "backend", "estimator", "shots", "mitigation"),
    *("device_options", "block_noise", "max_error"),
)
"""The parameters that say where a model runs."""

_OF_THE_NETWORK = (*PLACE, "gradient", "epsilon")
_NEVER_COPIED = (  # places cannot be copied, and the rest are read when they act
    *("backend", "estimator", "checkpoint", "callback", "random_state"),
    *("optimizer", "gradient", "loss", "class_weight"),
)
_OURS = (None, "auto")  # the values that leave a parameter to the class
_LEARNT = ("_inputs", "_targets", "_scaled_for", "_architecture")
_STATE = ("n_features_in_", "feature_names_in_", "classes_", "weights_", "n_iter_", "_copies")


@dataclass(repr=False, eq=False, kw_only=True)
class Model(BaseEstimator, ABC):
    """A scikit-learn estimator around a quantum network: the base of `Classifier` and `Regressor`.

    A parameter that could have no effect on a fit is refused. A fitted model keeps its own copy of
    noise models, circuits and the like: editing one in place counts once it is set again.

    Args:
        noise: `GaussianNoise`, `DepolarizingNoise`, `AdversarialNoise`, an Aer ``NoiseModel``, or
            a list of them. It acts in ``fit`` and ``predict`` alike; the adversary only in ``fit``.
        backend: A fake or real backend, a ``Session`` or a ``Batch``.
        estimator: Any V2 estimator.
        shots: The shots of each value. Without them the simulator is exact.
        mitigation: A depolarizing probability to divide out of each measured Pauli.
        device_options: `DeviceOptions` for ``backend``, or for a rehearsal in the simulator.
        block_noise: ``"gates"`` synthesises each SU(N) block and gives each gate its noise.
            ``"channel"`` follows it with one depolarizing channel, which is quicker and rougher.
        max_error: The most by which a measured Pauli may be off, proven, where exact simulation
            is refused or far slower than the sparse method. 0 demands exact values.
        gradient: ``"adjoint"``, ``"finite_difference"``, ``"parameter_shift"``, ``"spsa"`` or a
            rule. By default the adjoint where outputs are exact, else one a device could measure.
        epsilon: The step of finite differences and SPSA. By default it suits the noise.
        optimizer: `BoldDriver`, `Adagrad` or `Adam`, or its name in snake case; the name of a SciPy
            method; an upstream ``Optimizer``; or a function like ``scipy.optimize.minimize``. By
            default L-BFGS where the loss is exact and fixed, and else Adam.
        max_iter: The most epochs. For SciPy's and upstream's optimisers, each step is an epoch.
        batch_size: The rows of each step, for our own optimisers. By default all; or at most 200
            where the optimiser is left out too and the gradient is measured under noise.
        tol: That of a SciPy method, and the least gain that counts for early stopping.
        loss: ``"cross_entropy"``, ``"squared_error"`` or a loss object. Left out, a regressor's is
            the squared error, in which outliers among the targets count less.
        alpha: The L2 penalty on the head's matrix, scaled as in scikit-learn's linear models. A
            QMLP's mix, input scales and CRZ angles bear a multiple of it. None lets the class
            choose, on held-out rows if the fit is exact and its optimiser is left to the default.
        init_range: The first weights are uniform in this range. None is the class's own choice.
        early_stopping: Hold out ``validation_fraction`` of the data, stop once its loss has not
            fallen for ``n_iter_no_change`` epochs, and go back to the best weights.
        validation_fraction: See ``early_stopping``.
        n_iter_no_change: See ``early_stopping``.
        track_clean_loss: Also record, after each epoch, the loss without noise or penalty.
        compare_clean_loss: Let the bold driver compare that loss, which no device could measure.
        warm_start: Let ``fit`` go on from the present weights and optimiser state.
        checkpoint: A file that ``fit`` keeps up to date, and that the same call resumes from.
            ``partial_fit`` writes it after each call.
        callback: Called after each step with the new weights and the loss that the step saw. It may
            raise ``StopIteration`` to end the fit.
        verbose: Show the progress bar from the start, in logs too, and keep it.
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
    block_noise: str = "gates"
    max_error: float = MAX_ERROR
    gradient: Any = None
    epsilon: float | None = None
    optimizer: Any = None
    max_iter: int | None = None
    batch_size: int | None = None
    tol: float = 1e-6
    loss: Any = None
    alpha: Any = 0.1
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
    _former_recipe: ClassVar[dict[str, Any]] = {}  # what version 0.1 did where these are `_OURS`
    _iterations = 200  # those of a SciPy method
    _first_head = 0.1  # the largest of the head's first weights
    _measured = None  # rows and their outputs, in the copy that `loss_and_score` scores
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

    def _alphas(self, network: QuantumNetwork) -> tuple[float, ...]:
        """The candidates for ``alpha=None``, in rising order around the usual one."""
        return (0.1,)

    def _whole_penalty(self, network: QuantumNetwork, total: float) -> Penalty:
        return Penalty(self.penalty(network, total))

    def _identifying(self, given: dict[str, Any]) -> dict[str, Any]:
        """Parameters as a fit's identity has them: for the former recipe, as version 0.1 did."""
        return given

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        """Check ``X``, and return it as an array."""
        return validation.read_table(self, X, reset)

    def _learn_inputs(self, samples: Samples, more_may_come: bool = False) -> Learnt:
        """What `_encode` needs to know of the training data."""
        return encoding.learn_range(samples, getattr(self, "feature_range", None))

    def _widen_inputs(self, samples: Samples) -> Learnt:
        """The same, once training goes on with these samples."""
        return encoding.widen(self._inputs, samples, self._learn_inputs)

    def _encode(self, rows: np.ndarray) -> np.ndarray:
        return encoding.rescale(rows, self._inputs)

    def _schedule(self, settings: Bunch, rows: int, one_epoch: bool) -> TrainingSchedule:
        return choose_schedule(settings, self._network, rows, self._iterations, one_epoch)

    # What `Classifier` and `Regressor` define.

    @abstractmethod
    def _read_targets(self, y: np.ndarray, reset: bool, classes: Any) -> np.ndarray:
        """Check ``y``, and return it as class indices or numbers."""

    def _weigh(self, samples: Samples) -> Samples:
        """The samples with the weights that they have in training."""
        return samples

    def _discount(self, samples: Samples) -> Samples:
        """The samples, with less weight on targets that are not to be believed."""
        return samples

    def _widen_targets(self, samples: Samples) -> None:
        """Adapt to the targets with which training goes on."""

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
        return self._draft(self.warm_start)._plan(X, y, sample_weight)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, one_epoch: bool = False, classes: Any = None
    ) -> Self:
        draft = self._draft(one_epoch or self.warm_start)
        checkpoint = Checkpoint(self.checkpoint) if self.checkpoint else None

        def between_epochs(state: TrainingState) -> None:
            if checkpoint is not None and not one_epoch:
                so_far = Trained(state.progress["weights"], state.copy())
                stream = copy.deepcopy(plan.network.place.rng)
                checkpoint.offer(lambda: draft._with(plan, so_far)._pack(stream, plan.identity))

        with single_blas_thread:
            plan = draft._plan(X, y, sample_weight, one_epoch, classes)
            if not one_epoch:
                check_affordable(self, plan, X, y, sample_weight)
            trained = train(plan, between_epochs)
        self.__dict__ = draft._with(plan, trained).__dict__ | self._given()
        if checkpoint is not None:
            checkpoint.flush(self.to_bytes if one_epoch or not trained.error else None)
        if trained.error:
            raise trained.error
        return self

    def _draft(self, go_on: bool) -> Self:
        """The copy that a fit works on, so that a failure before the first step changes nothing."""
        draft = copy.copy(self)
        if not (go_on and self.__sklearn_is_fitted__()):
            draft.__dict__.pop("weights_", None)
            draft._snapshots = {}
        draft.__dict__.update(draft._used())
        if draft.__sklearn_is_fitted__():
            warn_of_edits(draft._snapshots)
        return draft

    def _plan(
        self, X: Any, y: Any, sample_weight: Any, one_epoch: bool = False, classes: Any = None
    ) -> Plan:
        """Do all that can fail on bad input, learn the scaling and build the network."""
        settings, goes_on = Bunch(**self._given()), self.__sklearn_is_fitted__()
        validation.check_parameters(settings, type(self))
        given = self._weigh(self._samples(X, y, sample_weight, not goes_on, classes))
        given, seed = given.select(given.weights > 0), validation.read_seed(self.random_state)
        samples, identity, resumed = self._prepare(given, seed, one_epoch)
        network, needed = self._network, self._targets["outputs"]
        present = network.head.num_outputs
        if present != needed and not (is_classifier(self) and (needed, present) == (2, 1)):
            raise ValueError(f"y needs {needed} outputs, but the network has {present}.")
        count = len(samples.rows)
        schedule = self._schedule(settings, count, one_epoch)
        penalty = self._penalty_at(1.0, samples)
        is_penalised = bool(penalty.factors.any())
        refuse_idle_parameters(settings, type(self), schedule, is_penalised, one_epoch)
        clean = previous = None
        if self.track_clean_loss or self.compare_clean_loss:
            clean = self._data(self.network_type(**self._architecture), samples)
        if goes_on:
            previous = self._state.copy()
            previous.progress["weights"] = self.weights_.copy()
        objective, data = self._data(network, samples)
        return Plan(
            name=type(self).__name__,
            settings=settings,
            network=network,
            samples=samples,
            objective=objective,
            data=data,
            clean=clean,
            penalty=penalty,
            alphas=self._alphas(network) if self.alpha is None else (),
            schedule=schedule,
            score=self.score_outputs,
            identity=identity,
            seed=seed,
            first_weights=partial(self._first_weights, network),
            previous=previous,
            resumed=resumed,
        )

    def _penalty_at(self, alpha: float, samples: Samples) -> Penalty:
        """The penalty, with this strength unless the user has named one."""
        twin = copy.copy(self)
        twin.alpha = alpha if self.alpha is None else self.alpha
        return twin._whole_penalty(self._network, samples.weights.sum())

    def _prepare(self, given: Samples, seed: Any, one_epoch: bool) -> tuple[Samples, str, Any]:
        """Learn the scaling and build the network, or take them from an unfinished checkpoint.

        Returns:
            The samples to train on, the fit's identity, and the state and stream to resume, if any.
        """
        start, resumed, identity = getattr(self, "weights_", None), None, ""
        stream = seed if start is None else copy.deepcopy(self.network_.place.rng)
        scaled_for = encoding.scaling_settings(self._given())
        before, merged = dict(self.__dict__), given
        if self.batch_size is None and not self.early_stopping and given.rows.dtype != object:
            merged = validation.merge_repeats(given)
        samples = self._learn(merged, one_epoch)
        network = self._connect(stream)
        if merged is not given and not network.is_exact:  # each row draws noise of its own
            self.__dict__.update(before, _network=network, _built_for=self._built_for)
            samples = self._learn(merged := given, one_epoch)
        if start is None:
            self._scaled_for, self._copies = scaled_for, 0
        elif network.num_weights != len(start):
            raise ValueError(
                f"These parameters make a network of {network.num_weights} weights, but "
                f"training is to go on from {len(start)}. Set warm_start=False."
            )
        former = {k: v for k, v in self._former_recipe.items() if getattr(self, k) in _OURS}
        call, former_call = (
            (type(self).__name__, self._identifying(self._given() | recipe), start, merged)
            for recipe in ({}, former)
        )
        if self.checkpoint or network.place.device:
            identity = identify(*call)
        if former and network.place.is_left_open("fit", partial(identify, *former_call)):
            self.__dict__.update(before | former)  # so that no job is paid for twice
            return self._prepare(given, seed, one_epoch)
        known = () if one_epoch else (identity, partial(identify_as_formerly, *former_call))
        if self.checkpoint and (left := Checkpoint(self.checkpoint).unfinished(*known)):
            stored = Content.read(left)
            self.__dict__.update({name: stored.settings[name] for name in CHANGED_DEFAULTS})
            self._adopt(stored, _LEARNT)
            self._connect(stream)
            resumed = stored.state, stored.stream
        encoding.check_same_scaling(self._scaled_for, scaled_for)
        return samples, identity, resumed

    def _learn(self, samples: Samples, more_may_come: bool) -> Samples:
        samples = self._discount(samples)
        if self.__sklearn_is_fitted__():
            self._inputs: Learnt = self._widen_inputs(samples)
            self._widen_targets(samples)
        else:
            self._inputs = self._learn_inputs(samples, more_may_come)
            self._targets: Learnt = self._learn_targets(samples)
        self._architecture = self.design(self._targets["outputs"])
        return samples

    def _first_weights(self, network: QuantumNetwork, random: np.random.RandomState) -> np.ndarray:
        count = int(network.num_weights)
        if self.init_range is not None:
            return random.uniform(*self.init_range, size=count)
        draws = random.uniform(-1, 1, size=count)
        draws[network.of_head] *= self._first_head
        draws[: network.of_head.start] = self.first_angles(network, draws[: network.of_head.start])
        return draws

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
        twin = self._draft(go_on=False)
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

    def _given(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _used(self, *anew: str) -> dict[str, Any]:
        """The parameters as they were when they were set. Those named are copied ``anew``."""
        given, old = self._given(), self.__dict__.get("_snapshots", {})
        copied = {name: value for name, value in given.items() if name not in _NEVER_COPIED}
        self._snapshots = renewed({k: v for k, v in old.items() if k not in anew}, copied)
        return given | {name: each.used for name, each in self._snapshots.items()}

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A fitted model follows at once those that say where it runs."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            self._used(*params)
        return self

    def _connect(self, seed: Any) -> QuantumNetwork:
        """Build the network where the parameters say."""
        used = self._used()
        place = {name: used[name] for name in PLACE}
        self._network = self.network_type(**self._architecture, **place, seed=seed)
        self._network.gradient_settings = self.gradient, self.epsilon  # only training asks
        self._built_for = {name: used[name] for name in _OF_THE_NETWORK}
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
        used = self._used()
        if not all(is_same(used[name], value) for name, value in self._built_for.items()):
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
        block_noise: str = "gates",
        max_error: float | None = None,
        random_state: Any = None,
    ) -> Self:
        """A fitted copy that runs elsewhere. What is not named goes back to exact.

        Only ``max_error``, a demand on accuracy, is kept.
        Each copy draws noise of its own, which the model's seed fixes unless ``random_state`` does.
        """
        check_is_fitted(self)
        if Mixture.of(noise).adversary:
            raise ValueError(
                "AdversarialNoise needs labels, so it acts in training only. To attack a fitted "
                "model and score it, call qiskit_qcnn_noise.attack(model, X, y, budget)."
            )
        twin = self._copy()
        twin.noise, twin.backend, twin.estimator, twin.shots = noise, backend, estimator, shots
        twin.mitigation, twin.device_options = mitigation, device_options
        twin.block_noise, twin._needs_place = block_noise, None
        twin.max_error = self.max_error if max_error is None else max_error
        twin._used(*PLACE)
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
        if self._measured and X is self._measured[0]:
            return finish(self._measured[1])
        network, rows = self.network_, self._read(X, reset=False)
        chunks = network.chunks(rows, 8 * (network.num_inputs + network.chain.num_outputs))
        results = None
        for chunk in tracked(chunks):
            part = finish(network.forward(self._encode(in_double(rows[chunk])), self.weights_))
            if results is None:
                results = np.empty((len(rows), *part.shape[1:]), part.dtype)
            results[chunk] = part
        return np.asarray(results)

    def mean_loss(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The loss that the model trains on, without the penalty, where the model runs."""
        objective, data = self.objective(X, y, sample_weight)
        return objective.mean(self.network_.forward(data.rows, self.weights_), data)

    def loss_and_score(self, X: Any, y: Any) -> tuple[float, float]:
        """`mean_loss` and ``score`` of rows ``X`` and targets ``y``, for one run of each row."""
        objective, data = self.objective(X, y)
        outputs, twin = self.network_.forward(data.rows, self.weights_), copy.copy(self)
        twin.__dict__.update(_measured=(X, outputs))
        return objective.mean(outputs, data), twin.score(X, y)

    def refit_head(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy whose head is trained again, on outputs measured once where the model runs."""
        network = self.network_
        if not network.head.num_weights:
            raise ValueError("This model has no classical head to refit.")
        samples = self._weigh(self._samples(X, y, sample_weight))
        samples = self._discount(samples.select(samples.weights > 0))
        objective, data = self._data(network, samples)
        penalty = self._penalty_at(self._state.alpha or usual(self._alphas(network)), samples)
        with network.call("forward", data.rows, self.weights_):
            weights, _ = objective.with_best_head(data, self.weights_, penalty.factors)
        twin = self._copy()
        twin._connect(copy.deepcopy(network.place.rng))
        twin.weights_ = weights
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
        if X is not None:
            p = network.estimate_depolarizing(self.encode(X), self.weights_)
        twin = self._copy()
        twin.mitigation = p
        twin._connect(copy.deepcopy(network.place.rng))
        return twin

    def bound_circuits(self, X: Any) -> list[list[QuantumCircuit]]:
        """For each row, each stage's circuit with all values filled in, for QPY or OpenQASM 3."""
        return [self._network.bound_circuits(row, self.weights_) for row in self.encode(X)]

    # Copies and files.

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """A real backend is lent to copies and workers, as it can be neither copied nor pickled."""
        state, lent = dict(super().__getstate__()), {"backend": portable(self.backend)}
        if "_built_for" in state:
            built_for = self._built_for["backend"]
            same = lent if built_for is self.backend else {"backend": portable(built_for)}
            state["_built_for"] = self._built_for | same
        return state | lent

    def __sklearn_clone__(self) -> Self:
        lending = copy.copy(self)
        lending.backend = portable(self.backend)
        return BaseEstimator.__sklearn_clone__(lending)

    def to_bytes(self) -> bytes:
        """The bytes that `save` writes."""
        check_is_fitted(self)
        return self._pack(self._network.place.rng)

    def _pack(self, stream: np.random.Generator, unfinished: str | None = None) -> bytes:
        learnt = {name: getattr(self, name) for name in _STATE + _LEARNT if hasattr(self, name)}
        whole = Content(self._used(), learnt, self.history_, self._state, stream, self._needs_place)
        return whole.pack(type(self), unfinished)

    def _adopt(self, stored: Content, names: tuple[str, ...]) -> None:
        self._scaled_for = {}  # files of version 0.1 do not say
        self.__dict__.update({k: v for k, v in stored.attributes.items() if k in names})

    @classmethod
    def from_content(cls, stored: Content) -> Self:
        """The fitted model that a file holds."""
        model = cls(**cls._former_recipe | stored.settings)
        model._adopt(stored, _STATE + _LEARNT)
        model.history_, model._state = stored.history, stored.state
        model._needs_place = stored.place
        check_size(model.network_type, model._architecture, model.weights_.size)
        if stored.place or not model._reconnect(stored):
            # Its settings may make sense only where it is told to run.
            model._network = idle_network(model.network_type, model._architecture, stored.stream)
            model._built_for = {"backend": "none yet"}
        check_weights(model._network, model.weights_)
        return model

    def _reconnect(self, stored: Content) -> bool:
        """Build a stored network. Version 0.1 ran some that are now refused; those still open."""
        for options in (self.device_options, None):
            self.device_options = options
            try:
                self._connect(stored.stream)
                return True
            except (TypeError, ValueError) as error:  # too large for this machine is no damage
                if "_scaled_for" in stored.attributes and not isinstance(error, MemoryError):
                    raise
        self.device_options = stored.settings.get("device_options")
        return False
