"""The quantum convolutional neural network of Fan, Lau and Kwek."""

from typing import Any

from qiskit.circuit import ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.ansatzes.qcnn import count_weights, qcnn_circuit
from qiskit_qcnn_noise.circuits.observables import PauliSums
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.utils.checks import check_choice

_MAX_READ_QUBITS = 16


class QCNN(QuantumNetwork):
    """A network of convolutions, pooling and a last block, which reads X on the middle kept qubit.

    A row is a state: amplitudes, which are normalised, a ``Statevector``, a circuit that
    prepares it, a ``DensityMatrix``, or a complex square matrix. For complex amplitudes, a slope
    by the input is d/dRe + i d/dIm.

    Args:
        num_qubits: The width, above ``pool_size``.
        pool_size: How many qubits are pooled into one.
        encoding: ``"amplitude"``, or ``"angle"`` for rows of one RY angle a qubit.
        blocks: ``"su"`` for SU(N) blocks, or ``"two_qubit"`` for a template of rotations.
        pooling: ``"controlled"`` gates, or ``"measured"`` qubits and ``if_test``.
        readout: ``"x"``, or ``"outcomes"`` for every Z string on the kept qubits. Those are
            linear in the outcomes' probabilities, and come from the same shots.
        num_outputs: Put a dense head with so many outputs after the readout.
        bias: Give that head a bias.
        **options: Those of `QuantumNetwork`.

    Attributes:
        kept: The qubits that remain after pooling.
    """

    def __init__(
        self,
        num_qubits: int,
        pool_size: int,
        *,
        encoding: str = "amplitude",
        blocks: str = "su",
        pooling: str = "controlled",
        readout: str = "x",
        num_outputs: int | None = None,
        bias: bool = False,
        **options: Any,
    ) -> None:
        circuit, weights, self.kept = qcnn_circuit(num_qubits, pool_size, blocks, pooling)
        self.pool_size = pool_size
        takes_states = check_choice("encoding", encoding, ("amplitude", "angle")) != "angle"
        inputs = ParameterVector("x", 0 if takes_states else num_qubits)
        if not takes_states:
            layer = QuantumCircuit(num_qubits)
            for qubit, angle in enumerate(inputs):
                layer.ry(angle, qubit)
            circuit.compose(layer, front=True, inplace=True)
        sums = PauliSums([{pauli: 1.0} for pauli in _readout(readout, self.kept)])
        task = Task(circuit, tuple(inputs), weights, sums.paulis, takes_states)
        super().__init__([(task, sums)], num_outputs, bias, **options)

    @staticmethod
    def fewest_weights(design: dict[str, Any]) -> int:
        width, pool_size = design.get("num_qubits", 0), design.get("pool_size", 0)
        if not 1 < pool_size < width:  # the constructor refuses that at once
            return 0
        return count_weights(width, pool_size, design.get("blocks", "su"))


def _readout(name: str, kept: tuple[int, ...]) -> list[PauliTerm]:
    if check_choice("readout", name, ("x", "outcomes")) == "x":
        return [((kept[len(kept) // 2], "X"),)]
    if len(kept) > _MAX_READ_QUBITS:
        raise ValueError(
            f"readout='outcomes' reads at most {_MAX_READ_QUBITS} qubits, but {len(kept)} are "
            "kept. Lower pool_size."
        )
    return [
        tuple((qubit, "Z") for bit, qubit in enumerate(kept) if string >> bit & 1)
        for string in range(1, 2 ** len(kept))
    ]
