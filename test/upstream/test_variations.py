"""What a reader of upstream's tutorials tries next: other gradients and optimisers, and devices."""

import numpy as np
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.gradients import LinCombSamplerGradient, SPSASamplerGradient
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optimizers import QNSPSA
from qiskit_machine_learning.primitives import QMLSampler
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from qiskit_machine_learning.utils import algorithm_globals

import qiskit_qcnn_noise as qn
from test.references import numerical_gradient
from test.upstream import primitives

FEATURES, ANSATZ = zz_feature_map(3, reps=1), real_amplitudes(3, reps=1)
X, WEIGHTS = np.random.default_rng(0).uniform(size=(3, 3)), np.arange(6.0)


def network(**given):
    roles = {"input_params": FEATURES.parameters, "weight_params": ANSATZ.parameters}
    return SamplerQNN(circuit=FEATURES.compose(ANSATZ), **roles, **given)


def test_upstreams_other_gradients_read_exact_results():
    def slopes(gradient):
        return network(gradient=gradient).backward(X, WEIGHTS)[1]

    assert slopes(LinCombSamplerGradient(qn.ExactSampler())) == pytest.approx(
        slopes(None), abs=1e-9
    )
    ours, aers = (
        slopes(SPSASamplerGradient(on.sampler, 0.01, 2, seed=0))
        for on in (primitives.ours(noisy=True), primitives.on_aer())
    )
    assert ours == pytest.approx(aers, abs=1e-9)


def test_the_natural_gradient_takes_the_path_that_it_takes_upstream():
    def optimum(sampler):
        algorithm_globals.random_seed = 0
        fidelity, qnn = QNSPSA.get_fidelity(ANSATZ, sampler=sampler), network(sampler=sampler)
        optimizer = QNSPSA(fidelity, 3, blocking=False, learning_rate=0.1, perturbation=0.1)
        return optimizer.minimize(lambda w: qnn.forward(X, w)[:, 0].sum(), WEIGHTS).x

    assert (found := optimum(qn.ExactSampler())) == pytest.approx(optimum(QMLSampler()), abs=1e-6)
    assert np.abs(found - WEIGHTS).max() > 0.01


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("device", [FakeManilaV2, FakeFez])
def test_under_a_devices_noise_a_pass_manager_is_optional(device, is_compiled):
    backend, passes = device(), None
    if is_compiled:
        passes = generate_preset_pass_manager(
            1, backend, initial_layout=[3, 2, 4], seed_transpiler=0
        )
    sampler = qn.ExactSampler(qn.noise.device_model(backend))
    noisy, clean = (
        VQC(None, FEATURES, ANSATZ, output_shape=8, **given).neural_network
        for given in ({"sampler": sampler, "pass_manager": passes}, {})
    )
    assert 1e-3 < np.abs(noisy.forward(X, WEIGHTS) - clean.forward(X, WEIGHTS)).max() < 0.1
    noisy.gradient = qn.AdjointSamplerGradient(sampler)
    numerical = numerical_gradient(lambda w: noisy.forward(X, w), WEIGHTS)
    assert noisy.backward(X, WEIGHTS)[1] == pytest.approx(numerical, abs=1e-7)
    matrices = [
        FidelityQuantumKernel(feature_map=FEATURES, fidelity=fidelity).evaluate(X)
        for fidelity in (ComputeUncompute(sampler, pass_manager=passes), None)
    ]
    assert 1e-3 < np.abs(np.subtract(*matrices)).max() < 0.1
