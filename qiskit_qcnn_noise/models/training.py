"""One fit as the optimisers see it: batches, penalty, adversary, history and early stopping."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from qiskit_qcnn_noise.models.parameters import Parameters
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.optimizers.loop import Problem, Progress


class Record:
    """All that a fit needs to go on exactly where it stopped. `vars` of it is plain data.

    Attributes:
        epochs: The epoch that this fit ends at, if its optimiser does not decide that.
        best: The least validation loss so far, its epoch and its weights.
    """

    def __init__(self, seed: int, weights: np.ndarray) -> None:
        self.seed = seed
        self.progress = vars(Progress(weights))
        self.epochs: int | None = None
        self.history: list[dict[str, float]] = []
        self.order = np.random.default_rng([seed, 1])
        self.perturbation: np.ndarray | None = None
        self.best: tuple[float, int, np.ndarray] | None = None
        self.optimizer = ""
        self.data = ""

    @classmethod
    def of(cls, plain: dict[str, Any]) -> "Record":
        record = cls.__new__(cls)
        vars(record).update(plain)
        return record.copy()

    def copy(self) -> "Record":
        """Arrays and history rows are never changed in place, so they are shared."""
        twin = copy.copy(self)
        twin.progress, twin.history = dict(self.progress), list(self.history)
        twin.order = copy.deepcopy(self.order)
        return twin


class Watch(NamedTuple):
    """What to measure after each epoch besides the loss."""

    clean: tuple[Objective, Data] | None
    validation: Data | None
    score: Callable[[np.ndarray, Data], float]
    on_epoch: Callable[[], None]


class Training(Problem):
    """The penalised loss of an estimator's network on its training data."""

    def __init__(
        self,
        settings: Parameters,
        network: QuantumNetwork,
        objective: Objective,
        data: Data,
        batch_size: int | None,
        penalty: np.ndarray,
        record: Record,
        watch: Watch,
    ) -> None:
        self._settings, self._data, self._record, self._watch = settings, data, record, watch
        self._clean_objective, self._batch_size = objective, batch_size
        self._penalty = penalty if penalty.any() else None
        self._objective: Any = objective
        adversary = network.place.noise.attack
        self._is_attacked = adversary is not None
        if adversary is not None:
            self._objective = network.attacked(objective, adversary)
            if record.perturbation is not None:
                self._objective.perturbation = record.perturbation
        self._clean_loss: tuple[np.ndarray | None, float] = (None, 0.0)

    def begin_epoch(self, weights: np.ndarray) -> Iterable[tuple[Any, float]]:
        if self._is_attacked:
            self._objective.ascend(self._data, weights)
            self._record.perturbation = self._objective.perturbation
        count, size = len(self._data.rows), self._batch_size
        if size is None or size >= count:
            return ((None, 1.0),)
        return self._batches(self._data.chunk(self._record.order.permutation(count)), size)

    @staticmethod
    def _batches(shuffled: Data, size: int) -> Iterable[tuple[Data, float]]:
        count = len(shuffled.rows)
        for start in range(0, count, size):
            rows, targets, shares = shuffled.chunk(slice(start, start + size))
            share = len(rows) / count
            yield Data(rows, targets, shares / share), share

    def evaluate(self, weights: np.ndarray, batch: Data | None = None) -> tuple[float, np.ndarray]:
        loss, gradient = self._objective.evaluate(batch or self._data, weights)
        self.scatter = self._objective.scatter
        if self._penalty is None:
            return loss, gradient
        pull = self._penalty * weights
        return loss + float(pull.dot(weights)) / 2, gradient + pull

    def value(self, weights: np.ndarray) -> float:
        penalty = 0.0 if self._penalty is None else float(self._penalty @ weights**2) / 2
        return self._objective.value(self._data, weights) + penalty

    def loss_to_compare(self, weights: np.ndarray) -> float | None:
        return self._clean(weights) if self._settings.compare_clean_loss else None

    def _clean(self, weights: np.ndarray) -> float:
        if self._clean_loss[0] is not weights:
            assert self._watch.clean is not None
            objective, data = self._watch.clean
            self._clean_loss = (weights, objective.value(data, weights))
        return self._clean_loss[1]

    def end_epoch(self, progress: Progress) -> None:
        row = {
            "epoch": progress.epoch,
            "loss": progress.last_loss,
            "learning_rate": progress.state.get("rate", np.nan),
        }
        if self._watch.clean is not None:
            row["clean_loss"] = self._clean(progress.weights)
        has_stalled = self._watch.validation is not None and self._validate(progress, row)
        self._record.history.append(row)  # type: ignore[arg-type]
        self._record.progress = dict(vars(progress))
        if has_stalled:
            self._record.epochs = progress.epoch
        self._watch.on_epoch()
        if has_stalled:
            raise StopIteration

    def _validate(self, progress: Progress, row: dict[str, Any]) -> bool:
        data, objective, record = self._watch.validation, self._clean_objective, self._record
        assert data is not None
        outputs = objective.outputs(data.rows, progress.weights)
        loss = row["validation_loss"] = objective.mean(outputs, data)
        row["validation_score"] = self._watch.score(outputs, data)
        least, since, _ = record.best or (np.inf, progress.epoch, None)
        if loss < least:
            since = progress.epoch if loss < least - self._settings.tol else since
            record.best = (loss, since, progress.weights)
        return progress.epoch - since >= self._settings.n_iter_no_change
