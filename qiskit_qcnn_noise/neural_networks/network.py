"""What all networks share: circuits in a chain, a head, a place to run and a gradient rule."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit_machine_learning.neural_networks import NeuralNetwork

from qiskit_qcnn_noise.circuits.observables import PauliSums, Sums
from qiskit_qcnn_noise.circuits.perturbation import perturbed
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain, Stage
from qiskit_qcnn_noise.execution.ideal import bound_circuits, estimate_depolarizing
from qiskit_qcnn_noise.execution.place import Place
from qiskit_qcnn_noise.gradients.rules import Adjoint, GradientRule, choose_rule
from qiskit_qcnn_noise.neural_networks.adversary import AttackedObjective
from qiskit_qcnn_noise.neural_networks.heads import DenseHead, Head, Mix
from qiskit_qcnn_noise.neural_networks.inputs import Checked, Numbers, States
from qiskit_qcnn_noise.neural_networks.losses import Loss, choose_loss
from qiskit_qcnn_noise.neural_networks.objective import Data, Objective
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.utils.checks import check_count, check_numbers, defined, squared_length
from qiskit_qcnn_noise.utils.progress import tracked
from qiskit_qcnn_noise.utils.threads import single_blas_thread

_NOTHING = nullcontext()
_NUMBERS_FOR_BLAS_THREADS = 4096  # below this, BLAS stays on one thread by itself


class QuantumNetwork(NeuralNetwork):
    """The base of our networks. Every one of them takes the keywords below.

    Args:
        stages: Each circuit with its observables. Their values are the next one's inputs.
        num_outputs: Those of a dense head, or None for no head.
        bias: Give the head a bias for each output, as its last weights.
        inputs: The kind of its rows, if not the one that the first task implies.
        mix: A trained matrix that turns a row into the first circuit's inputs.
        noise: `GaussianNoise`, `DepolarizingNoise`, `AdversarialNoise`, an Aer ``NoiseModel``, or
            a list of them.
        backend: A fake or real backend, a ``Session`` or a ``Batch``.
        estimator: Any V2 estimator.
        shots: The shots of each value. Without them the simulator is exact.
        gradient: ``"adjoint"``, ``"finite_difference"``, ``"parameter_shift"``, ``"spsa"`` or a
            rule from `qiskit_qcnn_noise.gradients`. By default the adjoint where outputs are exact,
            and else a rule that a device could measure.
        epsilon: The step of finite differences and SPSA. By default it suits the noise.
        seed: Fixes the whole sequence of random draws.
        input_gradients: Let `backward` return the slopes by the inputs too.
        mitigation: A depolarizing probability to divide out of each measured Pauli.
        device_options: `DeviceOptions` for ``backend``, or for a rehearsal in the simulator.
        block_noise: ``"gates"`` synthesises each SU(N) block and gives each gate its noise.
            ``"channel"`` follows it with one depolarizing channel, which is quicker and rougher.
        max_error: The most by which a measured Pauli may be off, proven, where exact simulation
            is refused or far slower than the sparse method. 0 demands exact values.

    Attributes:
        of_head: Where the head's weights are. The circuits' come before them, and the mix's after.
    """

    def __init__(
        self,
        stages: Sequence[tuple[Task, Sums]],
        num_outputs: int | None = None,
        bias: bool = False,
        inputs: Numbers | None = None,
        mix: Mix | None = None,
        *,
        gradient: Any = None,
        epsilon: float | None = None,
        input_gradients: bool = False,
        **where: Any,
    ) -> None:
        self.place = Place(**where)
        self.chain = Chain([Stage(*stage, self.place.runner) for stage in stages], self.place)
        features = self.chain.num_outputs
        self.head = Head(features)
        if num_outputs is not None:
            self.head = DenseHead(features, check_count("num_outputs", num_outputs), bool(bias))
        self.mix, split = mix, self.chain.num_weights
        self.of_head = slice(split, split + self.head.num_weights)
        self.gradient_settings = gradient, epsilon
        if gradient is not None or epsilon is not None:
            self.gradient  # noqa: B018  (a rule that cannot work here is refused now)
        first = stages[0][0]
        self._takes_states = first.takes_states
        self._inputs = inputs or (
            States(2 ** len(first.loaded)) if first.takes_states else Numbers(len(first.inputs))
        )
        super().__init__(
            num_inputs=self._inputs.count,
            num_weights=self.of_head.stop + (mix.num_weights if mix else 0),
            sparse=False,
            output_shape=self.head.num_outputs,
            input_gradients=input_gradients,
        )
        self._objectives: dict[Any, Objective] = {}
        self._perturbation: np.ndarray | None = None

    @staticmethod
    def fewest_weights(design: dict[str, Any]) -> int:
        """A lower bound on those of a network with these arguments, found without building it."""
        return 0

    @cached_property
    def gradient(self) -> GradientRule:
        """The rule that ``gradient_settings`` ask for. It is chosen when first needed."""
        return choose_rule(*self.gradient_settings, self.chain)

    @property
    def circuits(self) -> list[QuantumCircuit]:
        """A copy of each stage's circuit."""
        return [unshared(stage.task.circuit) for stage in self.chain.stages]

    @property
    def circuit(self) -> QuantumCircuit:
        """A copy of the first stage's circuit."""
        return unshared(self.chain.first.task.circuit)

    @property
    def num_qubits(self) -> int:
        """The first stage's width."""
        return self.chain.first.task.circuit.num_qubits

    @property
    def is_exact(self) -> bool:
        """Whether equal calls give equal outputs."""
        return self.chain.first.is_exact

    def noise_report(self) -> NoiseReport:
        """Which gates get which noise and which get none, over all stages."""
        report, *others = [stage.runner.report() for stage in self.chain.stages]
        for other in others:
            report.counts += other.counts
            report.unused = [name for name in report.unused if name in other.unused]
            for text in other.notes:
                report.note(text)
        if adversary := self.place.noise.adversary:
            report.note(f"{adversary} acts after the encoding, in training only.")
        return report

    def _validate_input(self, input_data: Any) -> Checked:
        return self._inputs.read(input_data)

    def _validate_weights(self, weights: Any) -> np.ndarray:
        weights = np.array(() if weights is None else weights)
        if weights.size != self._num_weights or weights.dtype.kind not in "fiu":
            raise ValueError(
                f"The network has {self._num_weights} real weights, got {weights.size} of type "
                f"{weights.dtype}."
            )
        weights = weights.astype(float, copy=False).ravel()
        check_numbers("The weights", weights)
        return weights

    def _encode(self, rows: np.ndarray, wants_slopes: bool = False) -> np.ndarray:
        """Checked input as the mix, or else the first circuit, takes it."""
        return self.chain.first.ready(self._inputs.encode(rows, wants_slopes))

    def _circuit_rows(
        self, rows: np.ndarray, weights: np.ndarray, wants_slopes: bool = False
    ) -> np.ndarray:
        """Checked input as the first circuit takes it."""
        return rows @ self.mix.matrix(weights) if self.mix else self._encode(rows, wants_slopes)

    def call(self, name: str, rows: np.ndarray, *data: Any) -> AbstractContextManager[Any]:
        """Wrap one call of the user's. On a device, its arguments identify its journal."""
        if not self.chain.first.is_remote:
            small = rows.size + self._num_weights < _NUMBERS_FOR_BLAS_THREADS
            return _NOTHING if small and self.is_exact else single_blas_thread
        return self.place.call(type(self).__name__, name, rows, *data)

    def chunks(self, rows: np.ndarray, floats_per_row: int = 0) -> list[slice]:
        """The runs of rows to evaluate at once, so that memory stays flat."""
        floats = max(
            floats_per_row, 4 * (max(self._num_inputs, rows[:1].size) + self.chain.num_outputs)
        )
        return [slice(None)] if self.chain.first.is_remote else costs.chunks(len(rows), floats)

    def _forward(self, input_data: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._outputs(input_data, weights, self.head).reshape(-1, *self._output_shape)

    def features(self, input_data: Any, weights: Any) -> np.ndarray:
        """The last circuit's outputs, which the head reads."""
        rows, weights = self._validate_input(input_data)[0], self._validate_weights(weights)
        return self._outputs(rows, weights, Head(self.chain.num_outputs))

    def error_bound(self, input_data: Any, weights: Any) -> np.ndarray:
        """For each row, the proven bound on each measured Pauli's error; 0 where it is exact.

        Args:
            input_data: The rows of input.
            weights: The network's weights.

        Example:
            >>> import qiskit_qcnn_noise as qn
            >>> network = qn.QMLP(3, 2, 1)
            >>> network.error_bound(np.ones((2, 3)), np.ones(network.num_weights))
            array([0., 0.])
        """
        rows, weights = self._validate_input(input_data)[0], self._validate_weights(weights)
        own = weights[: self.chain.num_weights]
        with self.call("error_bound", rows, weights):
            chunks = (self._circuit_rows(rows[chunk], weights) for chunk in self.chunks(rows))
            return np.concatenate([self.chain.error_bound(chunk, own) for chunk in chunks])

    def _outputs(self, rows: np.ndarray, weights: np.ndarray, head: Head) -> np.ndarray:
        split = self.chain.num_weights
        outputs = np.empty((len(rows), head.num_outputs))
        with self.call("forward", rows, weights):
            for chunk in tracked(self.chunks(rows)):
                inputs = self._circuit_rows(rows[chunk], weights)
                features = self.chain.outputs(inputs, weights[:split])
                outputs[chunk] = head.apply(features, weights[self.of_head])
        return defined(outputs)

    def _refuse_adversary(self, method: str) -> None:
        if self.place.noise.adversary:
            raise ValueError(
                f"AdversarialNoise needs labels, which {method} does not get. Train with "
                "loss_and_gradient, or with one of our estimators."
            )

    def _has_slopes_by(self, rows: np.ndarray) -> bool:
        are_vectors = rows.dtype != object and rows.ndim == 2
        return not self._takes_states or (are_vectors and isinstance(self.gradient, Adjoint))

    def _backward(
        self, input_data: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        self._refuse_adversary("backward")
        wants_rows, split = self._input_gradients and self._num_inputs > 0, self.chain.num_weights
        if wants_rows and not self._has_slopes_by(input_data):
            raise ValueError(
                "Only the adjoint gradient gives slopes by states, given as amplitudes."
            )
        floats = self.gradient.evaluations(self.chain) * self.chain.num_outputs
        floats += sum(stage.runner.floats_per_row() for stage in self.chain.stages)
        shape = (len(input_data), self.head.num_outputs)
        by_weights = np.empty((*shape, self._num_weights))
        by_rows = np.empty((*shape, self._num_inputs), input_data.dtype) if wants_rows else None
        head, of_circuit = self.head.matrix(weights[self.of_head]), wants_rows and not self.mix
        with self.call("backward", input_data, weights):
            for chunk in tracked(self.chunks(input_data, floats)):
                inputs = self._circuit_rows(rows := input_data[chunk], weights, wants_rows)
                features, by_inputs, by_weights[chunk, :, :split] = self.gradient.jacobians(
                    self.chain, inputs, weights[:split], head, of_circuit
                )
                by_weights[chunk, :, self.of_head] = self.head.jacobian(features)
                if self.mix:
                    by_angles = by_weights[chunk][..., self.mix.offsets]
                    by_mix = rows[:, None, :, None] * by_angles[:, :, None, :]
                    by_weights[chunk, :, self.of_head.stop :] = by_mix.reshape(
                        *by_mix.shape[:2], -1
                    )
                    by_inputs = by_angles @ self.mix.matrix(weights).T
                if by_rows is not None and by_inputs is not None:
                    by_rows[chunk] = self._inputs.pull_back(rows, by_inputs)
        whole = (len(input_data), *self._output_shape)
        by_rows = None if by_rows is None else by_rows.reshape(*whole, self._num_inputs)
        return by_rows, defined(by_weights).reshape(*whole, self._num_weights)

    def vjp(
        self, X: Any, weights: Any, input_gradients: bool = True
    ) -> tuple[np.ndarray, Callable[[Any], tuple[np.ndarray | None, np.ndarray]]]:
        """The outputs, and a function that takes slopes back through the network.

        Given a quantity's slope by each output, ``pull_back`` returns its slopes by the inputs and
        by the weights: a vector-Jacobian product. It costs one gradient however many outputs there
        are, and may be called again.

        Args:
            X: The rows of input, with any leading axes.
            weights: The network's weights.
            input_gradients: False spares the work for the slopes by the inputs, which are then
                None. So they are for states, unless those are amplitudes under the adjoint rule.

        Example:
            >>> import qiskit_qcnn_noise as qn
            >>> network = qn.QMLP(3, 2, 1)
            >>> outputs, pull_back = network.vjp(np.ones((5, 3)), np.ones(network.num_weights))
            >>> by_inputs, by_weights = pull_back(np.ones_like(outputs))
            >>> by_inputs.shape, by_weights.shape
            ((5, 3), (12,))
        """
        self._refuse_adversary("vjp")
        (rows, shape), weights = self._validate_input(X), self._validate_weights(weights)
        own, of_head = weights[: self.chain.num_weights], weights[self.of_head]
        rows = rows.copy()  # the caller may change X before pulling back
        wants_rows = bool(input_gradients and self._num_inputs and self._has_slopes_by(rows))
        with self.call("vjp", rows, weights):
            inputs, of_circuit = (
                self._circuit_rows(rows, weights, wants_rows),
                wants_rows or bool(self.mix),
            )
            features, back = self.gradient.vjp(self.chain, inputs, own, of_circuit)
            flat = defined(self.head.apply(features, of_head))
        outputs = flat.reshape(*(shape[:-1] if shape and shape[1:] else [-1]), *self._output_shape)

        def pull_back(by_outputs: Any) -> tuple[np.ndarray | None, np.ndarray]:
            pull = np.asarray(by_outputs)
            if pull.shape != outputs.shape or pull.dtype.kind not in "fiub":
                raise ValueError(
                    f"pull_back takes a real slope for each output, in the shape {outputs.shape}; "
                    f"got {pull.dtype} in the shape {pull.shape}."
                )
            pull = np.require(pull, float, ["C", "W"]).reshape(flat.shape)
            with self.call("pull_back", rows, weights, pull):
                by_features, by_head = self.head.pull_back(features, of_head, pull)
                by_own, by_rows = back(by_features, of_circuit)
            by_weights = np.concatenate([by_own, by_head])
            if self.mix and by_rows is not None:
                by_weights = np.append(by_weights, rows.T @ by_rows)
                by_rows = by_rows @ self.mix.matrix(weights).T if wants_rows else None
            if by_rows is not None:
                by_rows = self._inputs.pull_back(rows, by_rows[:, None]).reshape(shape or ())
            # An overflow that comes in goes out again, as training loops expect.
            is_odd = not squared_length(by_weights) < np.inf and np.isfinite(pull).all()
            return by_rows, defined(by_weights) if is_odd else by_weights

        return outputs, pull_back

    def _choose_loss(self, loss: Any) -> Loss:
        is_direct = self.head.num_outputs == 1 and not self.head.num_weights
        sums = self.chain.stages[-1].sums
        return choose_loss(loss, sums if is_direct and isinstance(sums, PauliSums) else None)

    def objective(self, loss: Any) -> Objective:
        """The mean of a loss as a function of the weights, without the adversary."""
        key = loss if isinstance(loss, str) else None
        found = self._objectives.get(key) if key else None
        if found is None:
            rule, chosen = partial(getattr, self, "gradient"), self._choose_loss(loss)
            found = Objective(self.chain, self.head, rule, chosen, self.mix)
            self._objectives[key] = found
        return found

    @cached_property
    def _perturbed_task(self) -> Task:
        return perturbed(self.chain.first.task)

    def attacked(self, objective: Objective, noise: AdversarialNoise) -> AttackedObjective:
        """An objective under an adversary, who starts from no change."""
        return AttackedObjective(objective, self._perturbed_task, noise)

    def data(self, objective: Objective, X: Any, y: Any, sample_weight: Any = None) -> Data:
        """Check and encode data once, for many evaluations of an objective."""
        rows = self._encode(self._validate_input(X)[0])
        count = len(rows)
        targets = objective.loss.targets(y, (count, self.head.num_outputs))
        if sample_weight is None:
            shares = np.empty(count)
            shares.fill(1 / count)
            return Data(rows, targets, shares)
        shares = np.asarray(sample_weight, float)
        if shares.shape != (count,) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise ValueError(
                f"sample_weight must hold {count} finite numbers, none negative and not all zero."
            )
        return Data(rows, targets, shares / shares.sum())

    def loss_and_gradient(
        self, X: Any, y: Any, weights: Any, loss: Any = "squared_error", sample_weight: Any = None
    ) -> tuple[float, np.ndarray]:
        """The mean loss and its gradient by the weights, without building a Jacobian.

        Under `AdversarialNoise` the adversary first takes its steps, going on from the last call.

        Args:
            X: The rows of input.
            y: A target for each output, or for cross-entropy a class index for each row.
            weights: The network's weights.
            loss: ``"squared_error"``, ``"cross_entropy"`` or a loss object.
            sample_weight: Each row's weight in the mean.
        """
        objective, weights = self.objective(loss), self._validate_weights(weights)
        data, adversary = self.data(objective, X, y, sample_weight), self.place.noise.attack
        with self.call("loss_and_gradient", data.rows, data.targets, weights):
            if adversary is not None:
                objective = self.attacked(objective, adversary)
                if self._perturbation is not None:
                    objective.perturbation = self._perturbation
                objective.ascend(data, weights)
                self._perturbation = objective.perturbation
            value, gradient = objective.evaluate(data, weights)
        return value, defined(gradient)

    def estimate_depolarizing(self, X: Any, weights: Any) -> float:
        """The depolarizing probability that best explains what is measured here.

        The calibration circuits are the network's own on these rows: each stage runs here and on
        the exact simulator, and ``1 - p`` is the slope of the one's values against the other's.
        """
        rows, weights = self._validate_input(X)[0], self._validate_weights(weights)
        with self.call("estimate_depolarizing", rows, weights):
            return estimate_depolarizing(self.chain, self._circuit_rows(rows, weights), weights)

    def bound_circuits(self, row: Any, weights: Any) -> list[QuantumCircuit]:
        """Each stage's circuit for one row, with every value filled in and no noise."""
        rows, weights = self._validate_input(row)[0], self._validate_weights(weights)
        if len(rows) != 1:
            raise ValueError(f"bound_circuits takes one row, got {len(rows)}.")
        if rows.ndim == 3:
            raise ValueError("No circuit prepares a mixed state; give bound_circuits a pure one.")
        encoded = rows if rows.dtype == object else self._circuit_rows(rows, weights)
        return bound_circuits(self.chain, encoded, weights)
