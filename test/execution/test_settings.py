"""In every place to run, every setting changes the result or is refused."""

import sys
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.primitives import BackendEstimatorV2, StatevectorEstimator
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_qcnn_noise as qn

GATES = [qn.noise.coherent_model(0.05, 0.1), qn.noise.readout_model(0.1)]
MANILA = FakeManilaV2()
PLACES = {
    "exact": lambda: {},
    "shots": lambda: {"shots": 500},
    "noise model": lambda: {"noise": GATES},
    "device model": lambda: {"noise": [qn.noise.device_model(MANILA)]},
    "our estimator": lambda: {"estimator": qn.ExactEstimator(GATES)},
    "wrapped estimator": lambda: {
        "estimator": qn.NoisyEstimator(qn.ExactEstimator(GATES), qn.DepolarizingNoise(0.1))
    },
    "Qiskit's estimator": lambda: {"estimator": StatevectorEstimator(seed=0)},
    "sampling estimator": lambda: {
        "estimator": BackendEstimatorV2(backend=AerSimulator(), options={"seed_simulator": 0})
    },
    "Aer": lambda: {"backend": AerSimulator(basis_gates=["rz", "sx", "cx"])},
    "fake": lambda: {"backend": MANILA},
}
SETTINGS = {
    "gaussian": {"noise": qn.GaussianNoise(0.1)},
    "depolarizing": {"noise": qn.DepolarizingNoise(0.3)},
    "adversary": {"noise": qn.AdversarialNoise(0.2, steps=1)},
    "aer model": {"noise": qn.noise.amplitude_damping_model(0.02)},
    "shots": {"shots": 77},
    "mitigation": {"mitigation": 0.3},
    "block_noise": {"block_noise": "channel"},
    "spsa": {"gradient": qn.gradients.SPSA(directions=2)},
    "epsilon": {"epsilon": 0.9},
    "gradient elsewhere": {"gradient": qn.AdjointGradient(qn.ExactEstimator(GATES[0]))},
    "nonsense": {"device_options": "nonsense"},
    "mitigate_readout": {"device_options": qn.DeviceOptions(mitigate_readout=True)},
    "layout": {"device_options": qn.DeviceOptions(layout=[4, 0, 2])},
    "twirling": {
        "device_options": qn.DeviceOptions(sampler_options={"twirling": {"enable_gates": True}})
    },
    "max_qpu_seconds": {"device_options": qn.DeviceOptions(max_qpu_seconds=0)},
    "max_shots": {"device_options": qn.DeviceOptions(max_shots=0)},
    "max_executions": {"device_options": qn.DeviceOptions(max_executions=100)},
}
NOTHING_TO_ACT_ON = {
    (place, setting)
    for place in ("exact", "shots")
    for setting in ("block_noise", "mitigate_readout")  # no gate has noise, and no bit is misread
} | {("Aer", "mitigate_readout")}


def outcome(place, setting):
    options = {"gradient": "spsa", "seed": 0} | PLACES[place]()
    noise = [*options.get("noise", []), setting["noise"]] if "noise" in setting else None
    options |= setting | ({"noise": noise} if noise else {})
    network = qn.QCNN(3, 2, encoding="angle", **options)
    weights = np.cos(np.arange(network.num_weights))
    return np.append(*network.loss_and_gradient([[0.3, 1, 2]], [0.9], weights))


@pytest.fixture(scope="module", params=PLACES)
def place(request):
    return request.param, outcome(request.param, {})


def test_a_place_repeats_itself_so_that_any_change_is_the_settings(place):
    assert_allclose(outcome(place[0], {}), place[1], atol=1e-9)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_setting_acts_or_is_refused(place, setting):
    name, without = place
    try:
        changed = np.abs(outcome(name, SETTINGS[setting]) - without).max() > 1e-6
    except ValueError, TypeError, qn.QPUCapError:
        raised_in = traceback.extract_tb(sys.exception().__traceback__)[-1]
        assert raised_in.line.startswith("raise ")  # on purpose, and not by accident
        assert raised_in.filename.startswith(qn.__path__[0])
    else:
        assert changed != ((name, setting) in NOTHING_TO_ACT_ON)


@pytest.mark.parametrize("misread", [(0.2, 0.2), (0.05, 0.3)])
def test_readout_mitigation_in_the_simulator_gives_the_clean_value(misread):
    options = {"noise": qn.noise.readout_model(*misread)}
    options["device_options"] = qn.DeviceOptions(mitigate_readout=True)
    clean, mitigated = (qn.QCNN(4, 2, readout="outcomes", **where) for where in ({}, options))
    rows, weights = np.arange(32.0).reshape(2, 16), np.cos(np.arange(clean.num_weights))
    assert_allclose(mitigated.forward(rows, weights), clean.forward(rows, weights), atol=1e-12)
    assert_allclose(
        mitigated.backward(rows, weights)[1], clean.backward(rows, weights)[1], atol=1e-12
    )
