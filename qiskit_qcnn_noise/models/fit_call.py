"""One call of ``fit``: from checked data to an optimiser at work, and on to fitted state."""

import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from tqdm.auto import tqdm

from qiskit_qcnn_noise.models.checkpoints import Checkpoint
from qiskit_qcnn_noise.models.schedule import choose_schedule
from qiskit_qcnn_noise.models.training import Record, Training, Watch
from qiskit_qcnn_noise.models.validation import Samples, merge_repeats
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.optimizers.foreign import minimize_with
from qiskit_qcnn_noise.optimizers.loop import Progress, descend
from qiskit_qcnn_noise.optimizers.step_rules import StepRule
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.utils.checks import check_count
from qiskit_qcnn_noise.utils.threads import single_blas_thread

if TYPE_CHECKING:
    from qiskit_qcnn_noise.models.fitting import Trainable

_NOT_PART_OF_A_FIT = ("backend", "shots", "device_options", "checkpoint", "callback", "verbose")


class Fit:
    """One call of ``fit`` or ``partial_fit``."""

    def __init__(self, model: "Trainable", go_on: bool, one_epoch: bool) -> None:
        self._model, self._one_epoch = model, one_epoch
        self._goes_on = go_on and model.__sklearn_is_fitted__()
        self._checkpoint: Checkpoint | None = None
        self._progress: Progress | None = None
        self._start: np.ndarray | None = None
        self._resumed: tuple[Record, Any] | None = None

    def prepare(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Do all that can fail on bad input."""
        model = self._model
        model._check_parameters()
        samples = model._weigh(model._samples(X, y, sample_weight, reset=not self._goes_on))
        if not samples.weights.all():
            samples = Samples(*(column[samples.weights > 0] for column in samples))
        noise = Mixture.of(model.noise)
        is_exact = not (
            noise.sigma or model.shots or model.backend is not None or model.estimator is not None
        )
        if (
            is_exact
            and model.batch_size is None
            and not model.early_stopping
            and samples.rows.dtype != object
        ):
            samples = Samples(*merge_repeats(*samples))
        self._samples = samples
        self._build_network()
        place = model._network.place
        self.schedule = choose_schedule(
            model, model._network, len(samples.rows), model._default_iterations, self._one_epoch
        )
        self._objective, self._data = model._data(model._network, samples)
        needed, present = model._targets["outputs"], self._objective.head.num_outputs
        if present != needed and not (is_classifier(model) and (needed, present) == (2, 1)):
            raise ValueError(f"y needs {needed} outputs, but the network has {present}.")
        self._clean = None
        if model.track_clean_loss or model.compare_clean_loss:
            self._clean = model._data(model._network_type(**model._architecture), samples)
        self._identity = self._identify() if model.checkpoint or place.device else ""
        if model.checkpoint and not self._one_epoch:
            self._checkpoint = Checkpoint(model.checkpoint, self._identity)
            if left := self._checkpoint.unfinished_model():
                self._resumed = left._record, left._network.place.rng.bit_generator.state
        if place.device is not None and not self._one_epoch:
            from qiskit_qcnn_noise.models.cost import check_affordable

            check_affordable(model, self.schedule, X, y, sample_weight)

    def _build_network(self) -> None:
        model, samples = self._model, self._samples
        self._seed = _read_seed(model.random_state)
        seed: Any = self._seed
        if self._goes_on:
            seed = copy.deepcopy(model.network_.place.rng)
            outputs = model._targets["outputs"]
        else:
            model._inputs = model._learn_inputs(samples)
            outputs = model._learn_targets(samples)
            if self._one_epoch:
                self._check_scaling()
        model._architecture = model._design(outputs)
        model._connect(seed, gradient=model.gradient, epsilon=model.epsilon)
        if self._goes_on and model._network.num_weights != len(model.weights_):
            raise ValueError(
                f"These parameters make a network of {model._network.num_weights} weights, but "
                f"training is to go on from {len(model.weights_)}. Set warm_start=False."
            )

    def _check_scaling(self) -> None:
        """If both infinities encode alike, every range is one point and all rows would too."""
        row, encode = self._samples.rows[:1], self._model._encode
        if row.dtype.kind == "f" and np.array_equal(encode(row - np.inf), encode(row + np.inf)):
            raise ValueError(
                "The first call of partial_fit fixes each feature's range, but no feature varies "
                "in it. Start with a batch that spans the data."
            )

    def _identify(self) -> str:
        model = self._model
        settings = {
            k: v for k, v in model.get_params(deep=False).items() if k not in _NOT_PART_OF_A_FIT
        }
        shots = model.shots if model.backend is None else None  # a device's journal knows its own
        start = model.weights_ if self._goes_on else None
        return fingerprint(type(model).__name__, settings, shots, start, *self._samples)

    def run(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Train. A failure before the first step leaves the model as it was, a later one usable."""
        model = self._model
        before = dict(model.__dict__)
        try:
            with single_blas_thread:
                self.prepare(X, y, sample_weight)
                with model._network.place.call("fit", self._identity):
                    self._train()
        except BaseException:
            if self._progress is None or self._progress.weights is self._start:
                model.__dict__.clear()
                model.__dict__.update(before)
                raise
            self._publish(self._progress.weights)
            if self._checkpoint is not None:
                self._write_checkpoint()
            raise
        assert self._progress is not None
        best = model._record.best
        self._publish(best[2] if best and model.early_stopping else self._progress.weights)
        if self._checkpoint is not None:
            self._checkpoint.write(model)

    def _train(self) -> None:
        model, (optimizer, batch_size, _) = self._model, self.schedule
        if self._resumed is None:
            model._record = self._open_record()
        else:
            model._record, model._network.place.rng.bit_generator.state = self._resumed
        record = model._record
        data, validation, clean = self._split(record.seed)
        penalty = model._penalty(model._network, self._samples.weights.sum())
        watch = Watch(clean, validation, model._score_outputs, self._on_epoch)
        problem = Training(
            model, model._network, self._objective, data, batch_size, penalty, record, watch
        )
        progress = self._progress = Progress(**record.progress)
        self._start, self._bar = progress.weights, None
        if self._checkpoint is not None:
            self._mark_boundary()
            self._write_checkpoint()  # so that a path that cannot be written fails now
        if model.verbose:
            name = type(model).__name__
            self._bar = tqdm(total=record.epochs, initial=progress.epoch, desc=name, unit="epoch")
        try:
            if isinstance(optimizer, StepRule):
                descend(problem, optimizer, progress, record.epochs or 0, model.callback)
            else:
                minimize_with(
                    optimizer, problem, progress, record.epochs, model.tol, model.callback
                )
        finally:
            if self._bar is not None:
                self._bar.close()

    def _open_record(self) -> Record:
        model, (optimizer, _, epochs) = self._model, self.schedule
        if self._goes_on:
            record = model._record.copy()
            record.progress["weights"], record.best = model.weights_.copy(), None
        else:
            # On a device this stream comes from the journal, so that a replay starts the same.
            seed = (
                int(model._network.place.rng.integers(2**32)) if self._seed is None else self._seed
            )
            record = Record(seed, model._first_weights(model._network, np.random.RandomState(seed)))
            model._copies = 0
        name = self.schedule.name
        data = ""
        if getattr(optimizer, "compares_losses", False):
            data = fingerprint(*self._samples)
        state = record.progress["state"] if name == record.optimizer else {}
        if data != record.data:  # a loss on other data is no guide to the next one
            state = {key: value for key, value in state.items() if key != "loss"}
        record.progress |= {"state": state, "last_loss": None}
        record.optimizer, record.data = name, data
        record.epochs = None if epochs is None else record.progress["epoch"] + epochs
        return record

    def _split(self, seed: int) -> tuple[Data, Data | None, tuple[Objective, Data] | None]:
        """The data to train on, those to validate on, and the first again for the clean loss."""
        model, data, clean = self._model, self._data, self._clean
        if not model.early_stopping or self._one_epoch:
            return data, None, clean
        order = np.random.default_rng([seed, 2]).permutation(len(data.rows))
        if is_classifier(model):  # every so-manyth row of each class
            order = order[np.argsort(self._samples.targets[order], kind="stable")]
        count = check_count("With early_stopping, the number of rows", len(order), 2)
        held = min(max(round(model.validation_fraction * count), 1), count - 1)
        places = ((np.arange(held) + 0.5) * count / held).astype(int)
        kept = np.sort(np.delete(order, places))
        return (
            data.subset(kept),
            data.subset(order[places]),
            clean and (clean[0], clean[1].subset(kept)),
        )

    def _on_epoch(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix(
                loss=f"{self._model._record.history[-1]['loss']:.4g}", refresh=False
            )
            self._bar.update()
        if self._checkpoint is not None:
            self._mark_boundary()
            if self._checkpoint.is_due():
                self._write_checkpoint()

    def _mark_boundary(self) -> None:
        """Only the state between two epochs can be resumed exactly."""
        self._boundary = (
            self._model._record.copy(),
            self._model._network.place.rng.bit_generator.state,
        )

    def _write_checkpoint(self) -> None:
        assert self._checkpoint is not None
        record, stream = self._boundary
        draft = copy.copy(self._model)
        draft._record = record
        self._publish(record.progress["weights"], draft)
        draft._unfinished = self._identity
        generator = draft._network.place.rng.bit_generator
        present, generator.state = generator.state, stream
        try:
            self._checkpoint.write(draft)
        finally:
            generator.state = present

    def _publish(self, weights: np.ndarray, model: "Trainable | None" = None) -> None:
        model = self._model if model is None else model
        record, network = model._record, model._network
        model.weights_, model.n_iter_ = weights.copy(), len(record.history)
        model._unfinished = model._needs_place = None
        columns = None if record.history else ["epoch", "loss", "learning_rate"]
        model.history_ = pd.DataFrame(record.history, columns=columns)
        model.history_.attrs = {
            "optimizer": record.optimizer,
            "gradient": type(network.gradient).__name__,
            "epsilon": getattr(network.gradient, "epsilon", None),
            "max_iter": record.epochs,
            "batch_size": self.schedule.batch_size,
            "loss": repr(self._objective.loss),
            "shots": network.place.shots,
            "seed": record.seed,
        }
        if network.place.device is not None:
            model.history_.attrs["device"] = network.place.device.last_call


def _read_seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or (
        isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    ):
        return None if random_state is None else int(random_state)
    raise ValueError(
        f"random_state must be None, an integer below 2**32 or a generator, got {random_state!r}."
    )
