"""Aer noise models that treat every qubit alike.

The models of gate errors name Qiskit's standard one- and two-qubit gates, ``rz`` and ``crz``
included, so a circuit made of those takes its noise as written, without transpiling.
"""

import numpy as np
from qiskit.circuit import Gate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator
from qiskit_aer.noise import (
    NoiseModel,
    QuantumError,
    ReadoutError,
    amplitude_damping_error,
    coherent_unitary_error,
    depolarizing_error,
    thermal_relaxation_error,
)

from qiskit_qcnn_noise.utils.checks import check_positive, check_range

_GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and gate.num_qubits in (1, 2)
}


def depolarizing_model(one_qubit: float, two_qubit: float) -> NoiseModel:
    """After each gate, the channel ``(1 - p) rho + p I / 2**n`` on the gate's ``n`` qubits.

    This is Aer's convention: 0 is clean, and 1 leaves no signal.

    Args:
        one_qubit: ``p`` after a one-qubit gate.
        two_qubit: ``p`` after a two-qubit gate.
    """
    return _after_every_gate(
        depolarizing_error(check_range("one_qubit", one_qubit, 0, 1), 1),
        depolarizing_error(check_range("two_qubit", two_qubit, 0, 1), 2),
    )


def amplitude_damping_model(one_qubit: float, two_qubit: float | None = None) -> NoiseModel:
    """After each gate, each of its qubits decays from 1 to 0 with some probability.

    Args:
        one_qubit: That probability after a one-qubit gate.
        two_qubit: That probability after a two-qubit gate; by default the same.
    """
    two_qubit = one_qubit if two_qubit is None else two_qubit
    single = amplitude_damping_error(check_range("one_qubit", one_qubit, 0, 1))
    each_of_pair = amplitude_damping_error(check_range("two_qubit", two_qubit, 0, 1))
    return _after_every_gate(single, each_of_pair.tensor(each_of_pair))


def thermal_model(
    t1: float,
    t2: float,
    one_qubit_time: float = 50e-9,
    two_qubit_time: float = 300e-9,
    excited_population: float = 0.0,
) -> NoiseModel:
    """Each qubit of a gate relaxes and dephases for as long as the gate takes.

    Args:
        t1: The relaxation time, in seconds.
        t2: The dephasing time, at most ``2 * t1``.
        one_qubit_time: How long a one-qubit gate takes.
        two_qubit_time: How long a two-qubit gate takes.
        excited_population: The probability of 1 at equilibrium.
    """
    t1, t2 = check_positive("t1", t1), check_positive("t2", t2)
    if t2 > 2 * t1:
        raise ValueError(f"t2 can be at most 2 * t1 = {2 * t1:g}, got {t2:g}.")
    population = check_range("excited_population", excited_population, 0, 1)
    single, each_of_pair = (
        thermal_relaxation_error(t1, t2, check_range(name, time), population)
        for name, time in [("one_qubit_time", one_qubit_time), ("two_qubit_time", two_qubit_time)]
    )
    return _after_every_gate(single, each_of_pair.tensor(each_of_pair))


def readout_model(zero_to_one: float, one_to_zero: float | None = None) -> NoiseModel:
    """Each measurement reports the wrong bit with some probability.

    Args:
        zero_to_one: The probability of reading 1 from a qubit in 0.
        one_to_zero: The probability of reading 0 from a qubit in 1; by default the same.
    """
    up = check_range("zero_to_one", zero_to_one, 0, 1)
    down = up if one_to_zero is None else check_range("one_to_zero", one_to_zero, 0, 1)
    model = NoiseModel(basis_gates=list(_GATES))
    model.add_all_qubit_readout_error(ReadoutError([[1 - up, up], [down, 1 - down]]))
    return model


def coherent_model(one_qubit: float, two_qubit: float | None = None) -> NoiseModel:
    """Each gate turns too far about its own axis, by a fixed angle.

    So ``ry(a)`` acts as ``ry(a + one_qubit)``, ``x`` as ``rx(pi + one_qubit)`` and ``cz`` as
    ``cp(pi + two_qubit)``. Gates with no fixed axis, such as ``u``, are not among the model's
    gates, so they are compiled to those that are.

    Args:
        one_qubit: The extra angle of a one-qubit gate, in radians.
        two_qubit: The extra angle of a two-qubit gate; by default the same.
    """
    two_qubit = one_qubit if two_qubit is None else two_qubit
    angles = {
        1: check_range("one_qubit", one_qubit, -np.pi, np.pi),
        2: check_range("two_qubit", two_qubit, -np.pi, np.pi),
    }
    gates = {name: gate for name, gate in _GATES.items() if len(gate.params) <= 1}
    model = NoiseModel(basis_gates=list(gates))
    for name, gate in gates.items():
        if name != "id" and (angle := angles[gate.num_qubits]):
            model.add_all_qubit_quantum_error(coherent_unitary_error(_turn(gate, angle)), name)
    return model


def _turn(gate: Gate, angle: float) -> np.ndarray:
    """The rotation by ``angle`` about the axis of ``gate``."""
    if gate.params:
        return gate.base_class(angle).to_matrix()
    # The small shift puts an eigenvalue of -1 at +pi, where Operator.power takes it to be.
    own_angle = np.ptp(np.angle(np.linalg.eigvals(gate.to_matrix()) * np.exp(-1e-9j)))
    return Operator(gate).power(angle / own_angle).data


def _after_every_gate(*errors: QuantumError) -> NoiseModel:
    model = NoiseModel(basis_gates=list(_GATES))
    for error in errors:
        names = [name for name, gate in _GATES.items() if gate.num_qubits == error.num_qubits]
        model.add_all_qubit_quantum_error(error, names)
    return model
