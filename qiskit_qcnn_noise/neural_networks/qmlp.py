"""The QMLP and DeepQMLP of Alam and Ghosh."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.ansatzes.qmlp import QMLPCircuit, qmlp_circuit
from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.neural_networks.heads import Mix
from qiskit_qcnn_noise.neural_networks.inputs import Numbers
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.utils.checks import check_count

type Circuits = QuantumCircuit | Sequence[QuantumCircuit | None] | None


class DeepQMLP(QuantumNetwork):
    """A network of shallow circuits in a row, and then a dense head.

    Each circuit is fed pi times every <Z> of the one before. The weights come stage after stage,
    per layer the CRZs and then the RYs, and last the head's, row-major as (qubits, outputs). One
    qubit has no CRZ.

    Args:
        num_qubits: The width, and the number of input angles.
        num_outputs: The number of logits.
        num_layers: The layers of each stage.
        num_blocks: The number of stages, which the paper calls blocks.
        num_features: Take rows of so many features, whatever the width. Each angle that the first
            stage encodes is then a trained mix of them all, plus an offset. That classical matrix
            of (features, angles) is the last of the weights.
        feature_map: Replaces H and RZ(x): one circuit for all stages, or one each.
        ansatz: Replaces a stage's layers: one circuit for all stages, or one each.
        reencode: Encode before every layer, each input times a scale plus an offset. A layer's
            weights start with its scales, then its offsets.
        entanglement: The (control, target) pairs that get a CRZ in each layer: ``"ring"``,
            ``"line"``, which lacks the pair that closes the ring, or a list of pairs.
        bias: Give the head a bias, after its matrix.
        **options: Those of `QuantumNetwork`.

    Attributes:
        roles: What each of the circuits' weights is: ``"scale"``, ``"offset"``, ``"crz"``, ``"ry"``
            or ``"ansatz"``.
        layers: The layer of each, counted from 0 in its stage.
    """

    def __init__(
        self,
        num_qubits: int,
        num_outputs: int,
        num_layers: int = 2,
        num_blocks: int = 2,
        *,
        num_features: int | None = None,
        feature_map: Circuits = None,
        ansatz: Circuits = None,
        reencode: bool = False,
        entanglement: str | Sequence[Sequence[int]] = "ring",
        bias: bool = False,
        **options: Any,
    ) -> None:
        width = check_count("num_qubits", num_qubits)
        self.num_layers = check_count("num_layers", num_layers)
        self.num_blocks = check_count("num_blocks", num_blocks)
        sums, as_angles = (
            PauliSums([{((qubit, "Z"),): factor} for qubit in range(width)])
            for factor in (1, np.pi)
        )
        encodings = _one_each("feature_map", feature_map, num_blocks)
        ansatzes = _one_each("ansatz", ansatz, num_blocks)
        is_ring = isinstance(entanglement, str) and entanglement == "ring"
        if not is_ring and all(layers is not None for layers in ansatzes):
            raise ValueError(
                f"entanglement={entanglement!r} would have no effect: ansatz takes the place of "
                "all layers."
            )
        mixed = [num_features is not None] + [False] * (num_blocks - 1)
        keys = list(zip(map(id, encodings), map(id, ansatzes), mixed, strict=True))
        built: dict[Any, tuple[Task, QMLPCircuit]] = {}  # equal stages share a task
        for key, encoding, layers in zip(keys, encodings, ansatzes, strict=True):
            if key not in built:
                part = qmlp_circuit(
                    width, num_layers, encoding, layers, reencode, entanglement, key[2]
                )
                built[key] = Task(part.circuit, part.inputs, part.weights, sums.paulis), part
        tasks, parts = zip(*(built[key] for key in keys), strict=True)
        for task in tasks[1:]:
            if len(task.inputs) != width:
                raise ValueError(
                    f"The feature map of a later stage takes the {width} outputs of the stage "
                    f"before, but has {len(task.inputs)} parameters."
                )
        self.roles = np.array([role for part in parts for role in part.roles], str)
        self.layers = np.array([layer for part in parts for layer in part.layers], int)
        stages = [(task, as_angles) for task in tasks[:-1]] + [(tasks[-1], sums)]
        inputs = mix = None
        if num_features is not None:
            inputs = Numbers(check_count("num_features", num_features))
            mix = Mix(inputs.count, np.flatnonzero(np.array(parts[0].roles) == "offset"))
        super().__init__(
            stages, check_count("num_outputs", num_outputs), bias, inputs, mix, **options
        )

    @staticmethod
    def fewest_weights(design: dict[str, Any]) -> int:
        layers = design.get("num_layers", 1) * design.get("num_blocks", 1)
        return design.get("num_qubits", 0) * (layers if design.get("ansatz") is None else 1)


class QMLP(DeepQMLP):
    """A `DeepQMLP` of one stage: one circuit on angles, every <Z> read, then a dense head."""

    def __init__(
        self, num_qubits: int, num_outputs: int, num_layers: int = 2, **options: Any
    ) -> None:
        super().__init__(num_qubits, num_outputs, num_layers, 1, **options)


def _one_each(name: str, circuits: Circuits, count: int) -> Sequence[QuantumCircuit | None]:
    if not isinstance(circuits, list | tuple):
        return [circuits] * count
    if len(circuits) != count:
        raise ValueError(f"{name} lists {len(circuits)} circuits for {count} stages.")
    return circuits
