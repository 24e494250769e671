"""Qubits that leave, and the sparse method: against Aer, and against the plain exact route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import random_unitary
from qiskit_aer.noise import amplitude_damping_error

from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.cones.leaving import narrowings
from qiskit_qcnn_noise.simulator.operations import Read
from qiskit_qcnn_noise.simulator.planning.routes import StateRoute
from qiskit_qcnn_noise.simulator.simulator import CompiledTask
from qiskit_qcnn_noise.simulator.sparse import route as sparse
from test import references as ref


def random_case(seed, blocks=False):
    rng = np.random.default_rng(seed)
    width, noisy = int(rng.integers(3, 8)), seed % 3
    names = ref.AER_GATES if noisy else ref.GATES
    task = ref.random_task(rng, width, 40, names, blocks=blocks)
    task.circuit.append(UnitaryGate(random_unitary(4, seed), "noiseless"), [0, 2])
    model = ref.random_model(rng) if noisy else None
    if noisy:
        one = amplitude_damping_error(0.2)
        model.add_all_qubit_quantum_error(one, "su2")
        model.add_all_qubit_quantum_error(one.tensor(one), ["su4", "csu2"])
    rows, weights = rng.normal(size=(int(rng.integers(1, 20)), 3)), rng.normal(size=20)
    compiled = CompiledTask(task, ErrorTable([model] if model else []))
    reads = [Read(*read) for read in enumerate(task.paulis)]
    expected = ref.reference_values(task, rows[:1], weights, model)[0]
    return compiled, reads, rows, weights, expected


def results(route, rows, weights, per_row):
    values, back = route.vjp(rows, weights, per_row)
    return values, *back(np.cos(np.arange(values.size)).reshape(values.shape), True)


def plain(compiled, reads):
    return StateRoute([compiled.cones.part(reads)], Wiring(), 20)


@pytest.mark.parametrize("seed", range(24))
def test_qubits_that_leave_change_no_value_and_no_slope(seed):
    compiled, reads, rows, weights, expected = random_case(seed, blocks=True)
    groups = [reads] if seed % 2 else [[read] for read in reads]
    route = StateRoute(
        [narrowings(compiled.cones.part(group))[seed % 5 % 2] for group in groups], Wiring(), 20
    )
    assert_allclose(route.values(rows, weights[None])[0, 0], expected, atol=1e-9)
    found, wanted = (
        results(r, rows, weights, seed % 4 < 2) for r in (route, plain(compiled, reads))
    )
    for ours, theirs in zip(found, wanted, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


def sparse_route(compiled, reads, max_error, is_blind):
    cones = [compiled.cones.part([read]) for read in reversed(reads)]
    return sparse.SparseRoute(cones, 20, max_error, is_blind)


@pytest.fixture
def never_exact(monkeypatch):
    monkeypatch.setattr(sparse.costs, "fits", lambda part: False)


@pytest.mark.parametrize("seed", range(24))
def test_with_all_terms_the_sparse_method_is_exact(seed, never_exact):
    compiled, reads, rows, weights, expected = random_case(seed)
    route = sparse_route(compiled, reads, 0.0, True)
    values, bounds = route.bounded(rows, weights[None])
    assert_allclose(values[0, 0], expected, atol=1e-9)
    assert not bounds.any()
    found, wanted = (results(r, rows, weights, seed % 2) for r in (route, plain(compiled, reads)))
    for ours, theirs in zip(found, wanted, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("headroom", [2, 0.05], ids=["as it is", "often widened"])
@pytest.mark.parametrize("is_blind", [True, False])
def test_the_real_error_is_never_above_the_bound(is_blind, headroom, never_exact, monkeypatch):
    monkeypatch.setattr(sparse, "HEADROOM", headroom)
    errors, widened = [], 0
    for seed in range(24):
        compiled, reads, rows, weights, _ = random_case(seed)
        max_error = [0.3, 0.03, 1e-3, 1e-5][seed % 4]
        route, exact = sparse_route(compiled, reads, max_error, is_blind), plain(compiled, reads)
        for moved in (weights, weights + 0.01, weights[::-1].copy(), 0 * weights):
            values, bounds = route.bounded(rows, moved[None])
            errors.append(np.abs(values - exact.values(rows, moved[None]))[0])
            assert (errors[-1] <= bounds + 1e-12).all()
            assert bounds.max() <= max_error
        widened += len(route._programs) > 1
    assert max(error.max() for error in errors) > 1e-3  # terms were really dropped
    assert widened or headroom > 1


@pytest.mark.parametrize("seed", range(6))
def test_slopes_are_those_of_the_values_at_each_rows_own_level(seed, never_exact, monkeypatch):
    monkeypatch.setattr(sparse, "HEADROOM", 0.05)
    monkeypatch.setattr(sparse, "_BLIND_LEVELS", 100)
    compiled, reads, rows, weights, _ = random_case(seed)
    route = sparse_route(compiled, reads, 0.02, True)
    values, by_weights, _ = results(route, rows, weights, False)
    pull = np.cos(np.arange(values.size))
    total = lambda moved: route.values(rows, moved[None]).ravel() @ pull  # noqa: E731
    assert_allclose(by_weights, ref.numerical_gradient(total, weights, 1e-7), atol=1e-5)
    assert_allclose(results(route, rows, weights, True)[1].sum(axis=0), by_weights, atol=1e-10)
    assert_array_equal(route.values(rows[-1:], weights[None])[0], values[-1:])
