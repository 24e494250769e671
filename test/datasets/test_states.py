import numpy as np
import pytest
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.datasets import make_states, spectra


def random_hamiltonian(rng, width, terms):
    """With few terms it has many symmetries, and with many it has none."""
    labels = ["".join(rng.choice(list("IIXYZ"), width)) for _ in range(terms)]
    return SparsePauliOp(labels, rng.normal(size=terms))


def ising(sites, field):
    bonds = [("ZZ", [site, site + 1], -1) for site in range(sites - 1)]
    fields = [("X", [site], -field) for site in range(sites)]
    return SparsePauliOp.from_sparse_list(bonds + fields, sites)


@pytest.mark.filterwarnings("ignore:The ground state is degenerate")
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_ground_and_thermal_states_are_those_of_the_dense_matrix(seed, is_sparse, monkeypatch):
    if is_sparse:
        monkeypatch.setattr(spectra, "_MOST_DENSE", 2 * spectra.LANCZOS_VECTORS)
    rng, width = np.random.default_rng(seed), 7 if is_sparse else 1 + seed % 6
    hamiltonian = random_hamiltonian(rng, width, int(rng.integers(1, 4 * width)))
    matrix, (state,) = hamiltonian.to_matrix(), make_states(hamiltonian)
    assert np.linalg.norm(state) == pytest.approx(1)
    assert matrix @ state == pytest.approx(np.linalg.eigvalsh(matrix)[0] * state, abs=1e-8)
    if not is_sparse:
        for found, temperature in zip(make_states(hamiltonian, [0.4, 3]), (0.4, 3), strict=True):
            gibbs = expm(-matrix / temperature)
            assert found == pytest.approx(gibbs / np.trace(gibbs), abs=1e-10)


@pytest.mark.parametrize("field", [0.05, 1.0])
def test_sixteen_sites_have_the_energy_of_free_fermions_and_keep_their_symmetry(field):
    """At the weak field two levels are equal to rounding, and the even one is the ground state."""
    hamiltonian = ising(16, field)
    (state,) = make_states(hamiltonian)
    modes = np.linalg.svd(field * np.eye(16) + np.eye(16, k=1), compute_uv=False)
    assert np.vdot(state, hamiltonian.to_matrix(sparse=True) @ state) == pytest.approx(-modes.sum())
    assert state[::-1] == pytest.approx(state)


def test_a_level_crossing_is_followed_whatever_the_order_or_the_units():
    fields = np.array([0.2, 0.9, 1.1, 3.0])
    family = [SparsePauliOp(["XX", "YY", "ZI", "IZ"], [1, 1, -h, -h]) for h in fields]
    states = make_states(family)
    assert np.abs(states[:, 0]) == pytest.approx([0, 0, 1, 1])
    assert make_states(family[::-1])[::-1] == pytest.approx(states)
    assert make_states([1e-30 * each for each in family]) == pytest.approx(states)


def test_a_tie_that_no_symmetry_breaks_is_named_and_temperature_0_mixes_it():
    triplet = SparsePauliOp(["XXI", "YYI", "ZZI", "IXX", "IYY", "IZZ"], -np.ones(6))
    with pytest.warns(RuntimeWarning, match="degenerate, or nearly, in 1 of 1 rows"):
        make_states(triplet)
    assert np.linalg.eigvalsh(make_states(triplet, 0)[0]) == pytest.approx([0] * 4 + [0.25] * 4)


@pytest.mark.parametrize("temperature", [None, 0.3])
def test_the_rows_go_straight_into_a_model(temperature):
    fields = np.array([0.2, 0.4, 0.6, 1.5, 2, 2.5, 0.3, 1.8])
    X = make_states([ising(4, field) for field in fields], temperature)
    model = qn.QCNNClassifier(random_state=0).fit(X[:6], fields[:6] > 1)
    assert model.predict(X[6:]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "got none"),
        (([ising(2, 1), ising(3, 1)],), r"the numbers \[2, 3\]"),
        ((SparsePauliOp("X", 1j),), "not Hermitian"),
        ((SparsePauliOp("X", np.nan),), "NaN"),
        ((SparsePauliOp("X", np.array([Parameter("h")], object)),), "free parameters"),
        ((ising(2, 1), -1), "at least 0"),
        (([ising(2, 1)] * 3, [1, 2]), "one for each of the 3"),
        ((ising(20, 1), 1.0), "1 thermal state of 20 qubits"),
        ((ising(70, 1),), "1 ground state of 70 qubits"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_states(*arguments)
