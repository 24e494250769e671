"""One fit: its plan, the state that it reaches, and `train`, which leads from one to the other."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
lazy from tqdm.auto import tqdm

from qiskit_qcnn_noise.gradients.rules import Adjoint
from qiskit_qcnn_noise.models.penalties import HELD_OUT, Penalty, choose_alpha, usual
from qiskit_qcnn_noise.models.refinement import refinements
from qiskit_qcnn_noise.models.schedule import TrainingSchedule
from qiskit_qcnn_noise.models.validation import Samples
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.optimizers.foreign import SCIPY_WITH_GRADIENT, minimize_with, record_steps
from qiskit_qcnn_noise.optimizers.problems import Problem, Progress
from qiskit_qcnn_noise.optimizers.step_rules import StepRule
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.utils.checks import check_count
from qiskit_qcnn_noise.utils.progress import progress_bar

_MOST_ROUNDS = 20


@dataclass
class TrainingState:
    """The state from which a fit goes on exactly where it stopped. `vars` of it is plain data."""

    seed: int
    progress: dict[str, Any]  # `vars` of a `Progress`
    order: np.random.Generator  # shuffles the batches
    epochs: int | None = None  # the epoch to end at, if the optimiser does not decide that
    history: list[dict[str, Any]] = field(default_factory=list)
    perturbation: np.ndarray | None = None  # the adversary's
    best: tuple[float, int, np.ndarray] | None = None  # validation loss, epoch and weights
    optimizer: str = ""
    data: str = ""  # a fingerprint, if the optimiser compares losses
    alpha: float | None = None  # the penalty's strength, if the fit was left to choose it

    def copy(self) -> TrainingState:
        """Arrays and history rows are never changed in place, so they are shared."""
        order = copy.deepcopy(self.order)
        return replace(self, progress=dict(self.progress), history=list(self.history), order=order)


class Plan(NamedTuple):
    """A fit, checked and ready to run."""

    name: str
    settings: Bunch  # the estimator's parameters
    network: QuantumNetwork
    samples: Samples
    objective: Objective
    data: Data
    clean: tuple[Objective, Data] | None  # the same without noise, if that loss is tracked
    penalty: Penalty
    alphas: tuple[float, ...]  # if the fit is left to choose a strength, `penalty` has that of 1
    schedule: TrainingSchedule
    score: Callable[[np.ndarray, Data], float]
    identity: str  # finds a checkpoint or a device's journal
    seed: int | None
    first_weights: Callable[[np.random.RandomState], np.ndarray]
    previous: TrainingState | None  # what a warm start goes on from
    resumed: tuple[TrainingState, np.random.Generator] | None  # a checkpoint's state and stream


class Trained(NamedTuple):
    """The result of a fit: what it has learnt, and any error or Ctrl-C that cut it short."""

    weights: np.ndarray
    state: TrainingState
    error: BaseException | None = None


def train(plan: Plan, between_epochs: Callable[[TrainingState], None]) -> Trained:
    """Run a fit. Only a failure before the first step, which leaves nothing to keep, is raised."""
    optimizer, settings, start, progress = plan.schedule.optimizer, plan.settings, None, None
    try:
        with plan.network.place.call("fit", plan.identity):
            state = _first_state(plan)
            progress = Progress(**state.progress)
            start, epochs, callback = progress.weights, state.epochs, settings.callback
            between_epochs(state)
            looks = {"total": epochs, "initial": progress.epoch, "unit": "epoch"}
            with progress_bar(plan.name, always=bool(settings.verbose), **looks) as bar:
                problem = _Training(plan, state, bar, between_epochs)
                if isinstance(optimizer, StepRule):
                    optimizer.descend(problem, progress, epochs or 0, callback)
                elif optimizer in SCIPY_WITH_GRADIENT and plan.network.chain.first.stand_in:
                    problem.search_on_stand_in(progress, epochs or 0)
                else:
                    minimize_with(optimizer, problem, progress, epochs, settings.tol, callback)
    except BaseException as error:
        if progress is None or progress.weights is start:
            raise
        return Trained(progress.weights, state, error)
    return Trained(state.best[2] if state.best else progress.weights, state)


def history_table(plan: Plan, state: TrainingState) -> pd.DataFrame:
    """A row for each epoch, and in ``attrs`` the defaults that were chosen."""
    network, columns = plan.network, None if state.history else ["epoch", "loss", "learning_rate"]
    table = pd.DataFrame(state.history, columns=columns)
    table.attrs = {
        "optimizer": state.optimizer,
        "gradient": type(network.gradient).__name__,
        "epsilon": getattr(network.gradient, "epsilon", None),
        "max_iter": state.epochs,
        "batch_size": plan.schedule.batch_size,
        "alpha": _strength(plan, state) if plan.alphas else plan.settings.alpha,
        "loss": repr(plan.objective.loss),
        "shots": network.place.shots,
        "seed": state.seed,
    }
    if network.place.device is not None:
        table.attrs["device"] = network.place.device.last_call
    return table


def _first_state(plan: Plan) -> TrainingState:
    rng, (optimizer, _, epochs) = plan.network.place.rng, plan.schedule
    if plan.resumed is not None:
        resumed, stream = plan.resumed
        rng.bit_generator.state = stream.bit_generator.state
        return resumed
    if (state := plan.previous) is None:
        # On a device this stream comes from the journal, so that a replay starts the same.
        seed = int(rng.integers(2**32)) if plan.seed is None else plan.seed
        progress = Progress(plan.first_weights(np.random.RandomState(seed)))
        state = TrainingState(seed, vars(progress), np.random.default_rng([seed, 1]))
        if _may_search(plan):
            parts = [*map(plan.data.subset, _hold_out(plan.samples.targets, HELD_OUT, seed))]
            given = plan.samples.weights.sum(), plan.penalty, plan.alphas, progress.weights
            state.alpha, progress.weights = choose_alpha(plan.objective, parts, *given)
    name = plan.schedule.name
    data = fingerprint(*plan.samples) if getattr(optimizer, "compares_losses", False) else ""
    kept = state.progress["state"] if name == state.optimizer else {}
    if data != state.data:  # a loss on other data is no guide to the next one
        kept = {key: value for key, value in kept.items() if key != "loss"}
    state.progress |= {"state": kept, "last_loss": None}
    last = None if epochs is None else state.progress["epoch"] + epochs
    return replace(state, optimizer=name, data=data, epochs=last, best=None)


def _may_search(plan: Plan) -> bool:
    """Whether there is a penalty to choose, and the fit is exact and the default one."""
    settings, is_smooth = plan.settings, not plan.network.chain.first.stand_in
    is_default = settings.optimizer is settings.max_iter is None and not settings.early_stopping
    is_quick = plan.schedule.name == "l-bfgs-b" and isinstance(plan.network.gradient, Adjoint)
    return len(plan.alphas) > 1 < len(plan.data.rows) and is_default and is_quick and is_smooth


def _strength(plan: Plan, state: TrainingState) -> float:
    return (state.alpha or usual(plan.alphas)) if plan.alphas else 1.0


def _hold_out(targets: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those to validate on."""
    order = np.random.default_rng([seed, 2]).permutation(len(targets))
    if targets.dtype.kind == "i":  # every so-manyth row of each class
        order = order[np.argsort(targets[order], kind="stable")]
    count = check_count("With early_stopping, the number of rows", len(order), 2)
    held = min(max(round(fraction * count), 1), count - 1)
    picks = ((np.arange(held) + 0.5) * count / held).astype(int)
    return np.sort(np.delete(order, picks)), order[picks]


class _Training(Problem):
    """A fit as the optimisers see it: batches, penalty, adversary, history and early stopping."""

    def __init__(
        self, plan: Plan, state: TrainingState, bar: tqdm, on_epoch: Callable[[TrainingState], None]
    ) -> None:
        self._plan, self._state, self._bar, self._on_epoch = plan, state, bar, on_epoch
        self._settings, self._data, self._clean = plan.settings, plan.data, plan.clean
        if plan.settings.early_stopping:
            fraction = plan.settings.validation_fraction
            kept, held = _hold_out(plan.samples.targets, fraction, state.seed)
            self._data, self._validation = plan.data.subset(kept), plan.data.subset(held)
            self._clean = plan.clean and (plan.clean[0], plan.clean[1].subset(kept))
        self._penalty = plan.penalty.times(_strength(plan, state))
        self._is_penalised = bool(self._penalty.factors.any())
        self._objective: Any = plan.objective
        if (adversary := plan.network.place.noise.attack) is not None:
            self._objective = plan.network.attacked(plan.objective, adversary)
            if state.perturbation is not None:
                self._objective.perturbation = state.perturbation
        self._last_clean: tuple[np.ndarray | None, float] = (None, 0.0)

    def begin_epoch(self, weights: np.ndarray) -> Iterable[tuple[Any, float]]:
        if self._objective is not self._plan.objective:
            self._objective.ascend(self._data, weights)
            self._state.perturbation = self._objective.perturbation
        count, size = len(self._data.rows), self._plan.schedule.batch_size
        if size is None or size >= count:
            return ((None, 1.0),)
        shuffled = self._data.chunk(self._state.order.permutation(count))
        parts = (shuffled.chunk(slice(start, start + size)) for start in range(0, count, size))
        with_shares = ((part, len(part.rows) / count) for part in parts)
        return ((part._replace(shares=part.shares / share), share) for part, share in with_shares)

    def evaluate(self, weights: np.ndarray, batch: Data | None = None) -> tuple[float, np.ndarray]:
        loss, gradient = self._objective.evaluate(batch or self._data, weights)
        self.scatter = self._objective.scatter
        if not self._is_penalised:
            return loss, gradient
        price, pull = self._penalty(weights)
        return loss + price, gradient + pull

    def value(self, weights: np.ndarray) -> float:
        return self._objective.value(self._data, weights) + self._penalty(weights)[0]

    def _with_best_head(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        best, loss = self._plan.objective.with_best_head(self._data, weights, self._penalty.factors)
        return best, loss + self._penalty(best)[0]

    def search_on_stand_in(self, progress: Progress, epochs: int) -> None:
        """Run a SciPy method on the typical stand-in, then some epochs on the true loss."""
        settings, state, chain = self._settings, self._state, self._plan.network.chain
        is_attacked = self._objective is not self._plan.objective
        start, is_warm = progress.weights, progress.epoch > 0
        rounds = 0 if is_attacked else min((epochs - progress.epoch + 3) // 5, _MOST_ROUNDS)
        with chain.place.smoothed("typical"):
            method, last = self._plan.schedule.optimizer, epochs - rounds
            is_over = minimize_with(method, self, progress, last, settings.tol, settings.callback)
        if is_over or not rounds:
            return
        weights, state.best = state.best[2] if state.best else progress.weights, None
        if is_warm:  # they may have been refined before
            weights = min(start, weights, key=self.value)
        steps = refinements(self, chain, weights, self._with_best_head)
        record_steps(steps, self, progress, progress.epoch + rounds, settings.callback)

    def loss_to_compare(self, weights: np.ndarray) -> float | None:
        return self._clean_loss(weights) if self._settings.compare_clean_loss else None

    def _clean_loss(self, weights: np.ndarray) -> float:
        if self._clean is not None and self._last_clean[0] is not weights:
            objective, data = self._clean
            self._last_clean = (weights, objective.value(data, weights))
        return self._last_clean[1]

    def end_epoch(self, progress: Progress) -> None:
        rate, state = progress.state.get("rate", np.nan), self._state
        row = {"epoch": progress.epoch, "loss": progress.last_loss, "learning_rate": rate}
        if self._clean is not None:
            row["clean_loss"] = self._clean_loss(progress.weights)
        has_stalled = self._settings.early_stopping and self._validate(progress, row)
        state.history.append(row)
        state.progress = dict(vars(progress))
        if has_stalled:
            state.epochs = progress.epoch
        if not self._bar.disable:
            self._bar.set_postfix(loss=f"{progress.last_loss:.4g}", refresh=False)
            self._bar.update()
        self._on_epoch(state)
        if has_stalled:
            raise StopIteration

    def _validate(self, progress: Progress, row: dict[str, Any]) -> bool:
        data, objective = self._validation, self._plan.objective
        outputs = objective.outputs(data.rows, progress.weights)
        loss = row["validation_loss"] = objective.mean(outputs, data)
        row["validation_score"] = self._plan.score(outputs, data)
        least, since, _ = self._state.best or (np.inf, progress.epoch, None)
        if loss < least:
            since = progress.epoch if loss < least - self._settings.tol else since
            self._state.best = (loss, since, progress.weights)
        return progress.epoch - since >= self._settings.n_iter_no_change
