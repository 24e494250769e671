"""The adversary goes in after routing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer import noise as aer
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn

ENCODING, ANSATZ = zz_feature_map(3), real_amplitudes(3, entanglement="circular")
NETWORKS = {
    "qmlp": lambda **k: qn.DeepQMLP(4, 2, reencode=True, **k),
    "angles": lambda **k: qn.QCNN(4, 2, encoding="angle", blocks="two_qubit", **k),
    "blocks": lambda **k: qn.QCNN(4, 2, encoding="angle", **k),
    "states": lambda **k: qn.QCNN(3, 2, **k),
    "circuit": lambda **k: qn.CircuitNetwork(
        ENCODING.compose(ANSATZ), ENCODING.parameters, ANSATZ.parameters, **k
    ),
}


def on_a_line(strength):
    model = aer.NoiseModel()
    for pair in ([0, 1], [1, 2], [2, 3]):
        model.add_quantum_error(aer.depolarizing_error(strength, 2), "cx", pair)
    return model


NOISES = {"device": lambda s: qn.noise.device_model(FakeManilaV2(), 50 * s), "pairs": on_a_line}


def attacked_outputs(network, size):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(2, network.num_inputs)), rng.normal(size=network.num_weights)
    objective = network.objective("squared_error")
    attacked = network.attacked(objective, qn.AdversarialNoise(1))
    attacked.perturbation = size * rng.normal(size=3 * network.num_qubits)
    data = network.data(objective, rows, np.zeros((2, *network.output_shape)))
    return attacked.outputs(data.rows, weights), network.forward(rows, weights)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", NETWORKS)
def test_no_change_leaves_the_noise_as_it_is(name, noise):
    assert_allclose(*attacked_outputs(NETWORKS[name](noise=NOISES[noise](0.02)), 0), atol=1e-10)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", NETWORKS)
def test_under_faint_noise_the_change_is_the_ideal_one(name, noise):
    expected, clean = attacked_outputs(NETWORKS[name](), 0.3)
    assert np.abs(expected - clean).max() > 0.01
    found, _ = attacked_outputs(NETWORKS[name](noise=NOISES[noise](1e-8)), 0.3)
    assert_allclose(found, expected, atol=1e-4)
