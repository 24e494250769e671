import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import DensityMatrix, Pauli
from qiskit_aer import AerSimulator

from qiskit_qcnn_noise import noise


def final_state(circuit, model):
    circuit = circuit.copy()
    circuit.save_density_matrix()
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    return simulator.run(circuit).result().data()["density_matrix"]


def build(*gates):
    circuit = QuantumCircuit(2)
    for name, *arguments in gates:
        getattr(circuit, name)(*arguments)
    return circuit


def z_values(circuit, model):
    state = final_state(circuit, model)
    return [state.expectation_value(Pauli("Z"), [qubit]).real for qubit in range(2)]


@pytest.mark.parametrize(("one", "two"), [(0, 0), (0.1, 0), (0, 0.2), (0.1, 0.2), (1, 1)])
def test_depolarizing_shrinks_paulis_by_one_minus_p(one, two):
    circuit = build(("x", 0), ("rz", 0.3, 0), ("cz", 0, 1))
    assert z_values(circuit, noise.depolarizing_model(one, two)) == pytest.approx(
        [-((1 - one) ** 2) * (1 - two), 1 - two]
    )


def test_crz_takes_its_noise_without_transpiling():
    circuit = build(("crz", 0.3, 0, 1))
    circuit.measure_all()
    simulator = AerSimulator(noise_model=noise.depolarizing_model(0, 0.4), seed_simulator=0)
    counts = simulator.run(circuit, shots=10_000).result().get_counts()
    assert counts["00"] / 10_000 == pytest.approx(0.7, abs=0.02)


def test_gates_stay_the_models_own_at_strength_zero():
    assert {"crz", "ry", "h"} <= set(noise.depolarizing_model(0.1, 0).basis_gates)
    assert noise.depolarizing_model(0, 0).is_ideal()


def test_amplitude_damping_empties_the_excited_state():
    circuit = build(("x", 0), ("cz", 0, 1))
    for model, left in [
        (noise.amplitude_damping_model(0.1, 0.3), 0.9 * 0.7),
        (noise.amplitude_damping_model(0.1), 0.9 * 0.9),
    ]:
        assert z_values(circuit, model) == pytest.approx([1 - 2 * left, 1])


@pytest.mark.parametrize("t2", [4.0, 15.0])
def test_thermal_decay_follows_t1_and_t2(t2):
    model = noise.thermal_model(10, t2, one_qubit_time=1, two_qubit_time=2)
    excited = z_values(build(("x", 0), ("cz", 0, 1)), model)
    assert excited == pytest.approx([1 - 2 * np.exp(-3 / 10), 1])
    plus = final_state(build(("h", 0), ("cz", 0, 1)), model)
    assert plus.expectation_value(Pauli("IX")) == pytest.approx(np.exp(-3 / t2))


@pytest.mark.parametrize(("rates", "wanted"), [((0.1, 0.3), [0.7, 0.1]), ((0.2,), [0.8, 0.2])])
def test_readout_flips_each_way_at_its_rate(rates, wanted):
    circuit = build(("x", 0))
    circuit.measure_all()
    simulator = AerSimulator(noise_model=noise.readout_model(*rates), seed_simulator=0)
    shots = simulator.run(circuit, shots=10_000, memory=True).result().get_memory()
    ones = np.array([[bit == "1" for bit in reversed(shot)] for shot in shots]).mean(axis=0)
    assert ones == pytest.approx(wanted, abs=0.02)


def test_coherent_errors_add_to_each_gates_angle():
    written = build(
        ("ry", 0.7, 0), ("x", 1), ("sxdg", 1), ("cz", 0, 1), ("rxx", 0.4, 0, 1), ("t", 0)
    )
    acted = build(
        ("ry", 0.8, 0),
        ("rx", np.pi + 0.1, 1),
        ("rx", -np.pi / 2 - 0.1, 1),
        ("cp", np.pi - 0.2, 0, 1),
        ("rxx", 0.2, 0, 1),
        ("rz", np.pi / 4 + 0.1, 0),
    )
    assert final_state(written, noise.coherent_model(0.1, -0.2)) == DensityMatrix(acted)


def test_a_gate_without_an_axis_is_compiled_to_those_with_errors():
    model = noise.coherent_model(0.1)
    compiled = transpile(build(("u", 0.3, 0.5, 0.7, 0)), AerSimulator(noise_model=model))
    assert set(compiled.count_ops()) <= set(model.noise_instructions)


@pytest.mark.parametrize(
    ("builder", "arguments", "message"),
    [
        (noise.depolarizing_model, (-0.1, 0), "one_qubit"),
        (noise.depolarizing_model, (0, 1.01), "two_qubit"),
        (noise.depolarizing_model, (np.nan, 0), "one_qubit"),
        (noise.amplitude_damping_model, (0.1, 2), "two_qubit"),
        (noise.thermal_model, (1, 3), r"t2 can be at most 2 \* t1"),
        (noise.thermal_model, (0, 1), "t1"),
        (noise.thermal_model, (1, 1, -1), "one_qubit_time"),
        (noise.readout_model, (0.1, 1.5), "one_to_zero"),
        (noise.coherent_model, ("0.1",), "one_qubit"),
    ],
)
def test_strengths_out_of_range_are_refused(builder, arguments, message):
    with pytest.raises(ValueError, match=message):
        builder(*arguments)
