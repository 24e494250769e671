"""The convolution and pooling circuits that Hur, Kim and Park compare (arXiv 2108.00661)."""

from qiskit.circuit import ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.circuits.steps import standard_gates
from qiskit_qcnn_noise.utils.checks import check_choice

# Each word is a gate and its qubits, control first. A bare gate acts on both qubits in turn.
CONVOLUTIONS = frozendict(
    hur_1="ry cx:01",
    hur_2="h cz:01 rx",
    hur_3="ry cx:10 ry cx:01",
    hur_4="ry crz:10 ry crz:01",
    hur_5="ry crx:10 ry crx:01",
    hur_6="ry cx:01 ry cx:01 ry",
    hur_7="rx rz crz:10 crz:01 rx rz",
    hur_8="rx rz crx:10 crx:01 rx rz",
    hur_9="u cx:01 ry:0 rz:1 cx:10 ry:0 cx:01 u",
)
POOLINGS = frozendict(hur="crz:01 x:0 crx:01", drop="")


def qcnn_part(name: str) -> QuantumCircuit:
    """The two-qubit circuit that a name stands for in a `QCNN`, to draw or to change.

    Args:
        name: ``"hur_1"`` to ``"hur_9"`` for the convolutions of Hur, Kim and Park, ``"hur"`` for
            their pooling, or ``"drop"`` for pooling without gates.

    Example:
        >>> qcnn_part("hur_9").num_parameters
        15
    """
    known = CONVOLUTIONS | POOLINGS
    circuit, weights = (
        QuantumCircuit(2, name=check_choice("name", name, known)),
        ParameterVector("w"),
    )
    for word in known[name].split():
        gate, _, qubits = word.partition(":")
        model = standard_gates()[gate]
        for targets in [qubits] if qubits else "01":
            weights.resize((used := len(weights)) + len(model.params))
            circuit.append(model.base_class(*weights[used:]), list(map(int, targets)))
    return circuit
