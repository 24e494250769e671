import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

from qiskit_qcnn_noise.datasets import load_phase_states, make_phase_states, phase_grid

POINTS = np.random.default_rng(0).uniform(-2, 2, (8, 2))


def hamiltonian(h1, h2, n):
    terms = [("ZXZ", [i, i + 1, i + 2], -1) for i in range(n - 2)]
    terms += [("X", [i], -h1) for i in range(n)]
    terms += [("XX", [i, i + 1], -h2) for i in range(n - 1)]
    return SparsePauliOp.from_sparse_list(terms, n).to_matrix().real


def ground_energy(h1, h2, n):
    return np.linalg.eigvalsh(hamiltonian(h1, h2, n))[0]


@pytest.mark.parametrize("n", [5, 6, 9])
def test_states_are_ground_states_of_the_whole_hamiltonian(n):
    states, _ = make_phase_states(POINTS, num_qubits=n)
    assert states.dtype == complex
    np.testing.assert_allclose(np.linalg.norm(states, axis=1), 1)
    for state, (h1, h2) in zip(states, POINTS, strict=True):
        np.testing.assert_allclose(
            hamiltonian(h1, h2, n) @ state, ground_energy(h1, h2, n) * state, atol=1e-9
        )


def test_string_order_is_qiskits_expectation_value():
    states, labels = make_phase_states([*POINTS, (1e-6, 0)])
    string = SparsePauliOp.from_sparse_list([("ZXXXZ", [1, 2, 4, 6, 7], 1)], 9)
    expected = [Statevector(state).expectation_value(string).real for state in states]
    np.testing.assert_allclose(labels, expected, atol=1e-12)
    assert labels[-1] == pytest.approx(1)


def test_curvature_is_the_papers_finite_difference():
    _, labels = make_phase_states(POINTS, "curvature", num_qubits=7)
    for label, (h1, h2) in zip(labels, POINTS, strict=True):
        low, middle, high = (ground_energy(h1, h2 + step, 7) for step in (-1e-3, 0, 1e-3))
        assert label == pytest.approx(-(low - 2 * middle + high) / 1e-6 / 7, abs=1e-5)


def test_the_degenerate_point_gets_the_state_that_its_neighbours_tend_to():
    (degenerate, near), _ = make_phase_states([(1e-6, 0), (0.02, 0)])
    assert np.vdot(degenerate, near).real > 0.99


@pytest.mark.parametrize("label", ["string_order", "curvature"])
def test_training_states_are_the_middle_row_of_the_grid(label):
    X, X_test, y, y_test = load_phase_states(label, num_qubits=5, grid_size=7)
    row = np.isclose(phase_grid(7)[:, 1], 0)
    np.testing.assert_allclose(X, X_test[row], atol=1e-6)
    np.testing.assert_allclose(y, y_test[row], atol=1e-9)
    assert y_test.max() == pytest.approx(1)


def test_the_grid_is_the_papers():
    grid = phase_grid()
    assert grid.shape == (2601, 2)
    np.testing.assert_allclose(grid[[0, 1, -1]], [(1e-6, -1.6), (0.032, -1.6), (1.6, 1.6)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": [1, 2]}, "shaped \\(n, 2\\)"),
        ({"points": [(np.nan, 0)]}, "finite"),
        ({"points": POINTS, "label": "phase"}, "label must be one of"),
        ({"points": POINTS, "num_qubits": 40}, "would need"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_phase_states(**arguments)
