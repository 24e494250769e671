"""Every route, against Qiskit and Aer, on random circuits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit_aer.noise import amplitude_damping_error

from qiskit_qcnn_noise.ansatzes.qcnn import qcnn_circuit
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.runner import Request, WeightSets
from qiskit_qcnn_noise.simulator.assembly import program
from qiskit_qcnn_noise.simulator.planning import shifts
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from test import references as ref


def random_case(seed, noisy, states):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(1, 7 - noisy))
    names = ref.AER_GATES if noisy else ref.GATES
    task = ref.random_task(rng, width, 24, names, states, blocks=True, encode_first=seed % 2)
    model = ref.random_model(rng) if noisy else None
    if noisy:
        one = amplitude_damping_error(0.2)
        model.add_all_qubit_quantum_error(one, "su2")
        model.add_all_qubit_quantum_error(one.tensor(one), ["su4", "csu2"])
    count = int(rng.integers(1, 20))
    rows = ref.random_states(rng, count, width, seed % 2) if states else rng.normal(size=(count, 3))
    return task, model, rows, rng.normal(size=20), rng


def check_routes(task, model, rows, weights, rng):
    compiled = CompiledTask(task, ErrorTable([model] if model else []))
    wired, real_states = compiled.wire(rows)
    planner = Simulator(compiled)._planner(real_states)
    expected = ref.reference_values(task, rows[[0, -1]], weights, model)
    pull = rng.normal(size=(len(rows), len(task.paulis)))

    def total(rows, weights):
        return np.vdot(planner.direct.values(rows, weights[None])[0], pull)

    by_weights = ref.numerical_gradient(lambda w: total(wired, w), weights)
    assert planner._shared is not None
    for route in (planner.direct, planner._shared):
        sets = route.values(wired, np.array([weights + 1, weights]))
        values, pull_back = route.vjp(wired, weights)
        assert_allclose(values[[0, -1]], expected, atol=1e-10)
        assert_allclose(sets[1], values, atol=1e-12)
        for _ in range(2):  # the second time, the kept states are gone
            assert_allclose(pull_back(pull, False)[0], by_weights, atol=2e-6)
        if not task.takes_states:
            direction = rng.normal(size=wired.shape)
            slope = ref.numerical_gradient(
                lambda t, d=direction: total(wired + t * d, weights), 0.0
            )
            assert_allclose(np.vdot(pull_back(pull, True)[1], direction), slope, atol=2e-6)
    per_row, _ = planner.direct.vjp(wired, weights, True)[1](pull, True)
    first = planner.direct.vjp(wired[:1], weights)[1](pull[:1], False)[0]
    assert_allclose(per_row.sum(axis=0), by_weights, atol=2e-6)
    assert_allclose(per_row[0], first, atol=1e-10)


@pytest.mark.parametrize("states", [False, True])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_random_circuits(seed, noisy, states):
    check_routes(*random_case(seed, noisy, states))


@pytest.mark.parametrize("states", [False, True])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_one_row_at_a_time(monkeypatch, seed, noisy, states):
    monkeypatch.setattr(program, "_MEDIUM_STATE", 0)
    monkeypatch.setattr(program, "_LARGE_STATE", 0)
    check_routes(*random_case(seed, noisy, states))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_gradient_by_states(seed, noisy):
    task, model, rows, weights, rng = random_case(seed, noisy, True)
    exact = Simulator(CompiledTask(task, ErrorTable([model] if model else [])))
    pull = rng.normal(size=(len(rows), len(task.paulis)))
    direction = ref.random_states(rng, len(rows), task.circuit.num_qubits, seed % 2)
    # Along the sphere, since a channel keeps the trace at 1.
    direction -= rows * np.vecdot(rows, direction).real[:, None]

    def total(step):
        return np.vdot(exact.values(rows + step * direction, weights), pull)

    by_rows = exact.vjp(rows, weights, wants_rows=True)[1](pull, True)[1]
    assert_allclose(np.vdot(by_rows, direction).real, ref.numerical_gradient(total, 0.0), atol=1e-6)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("kind", ["qcnn", "random"])
def test_shifted_weights_share_their_start(monkeypatch, kind, real):
    monkeypatch.setattr(shifts, "_WORTH_REUSING", 0)
    rng = np.random.default_rng(5)
    if kind == "qcnn":
        circuit, parameters, kept = qcnn_circuit(7, 2)
        task = Task(circuit, (), parameters, (((kept[1], "X"),), ((kept[0], "Y"),)), True)
        rows = ref.random_states(rng, 150, 7, real)
    else:
        task = ref.random_task(rng, 8, 90, encode_first=real)
        rows = rng.normal(size=(150, 3))
    weights = rng.normal(size=len(task.weights))
    sets = WeightSets(weights, np.arange(len(weights))[:, None], np.full((len(weights), 1), 0.3))
    exact = Simulator(CompiledTask(task))
    (together,) = exact.run([Request(rows, sets)])
    assert any(planner._shortcut for planner in exact._planners.values())
    for index in range(0, len(sets), max(len(sets) // 25, 1)):
        expected = ref.reference_values(task, rows[-1:], sets.dense()[index])
        assert_allclose(together[index, -1:], expected, atol=1e-10)
