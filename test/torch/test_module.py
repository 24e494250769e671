import pytest
import torch
from qiskit.primitives import StatevectorEstimator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from torch.testing import assert_close

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.torch import QuantumConv2d, QuantumLayer, using

NOISE = qn.noise.depolarizing_model(0.02, 0.1)


def hybrid(**options):
    torch.manual_seed(0)
    return torch.nn.Sequential(
        QuantumConv2d(1, 2, (1, 2), **options),
        torch.nn.Flatten(),
        QuantumLayer(qn.QMLP(2, 2, 1, **options)),
    ).double()


def there_and_back(model):
    x = torch.tensor([[[[0.3, 1.1]]], [[[-0.9, 0.4]]]], dtype=torch.float64, requires_grad=True)
    outputs = model(x)
    return outputs, *torch.autograd.grad(outputs.sum(), [x, *model.parameters()])


def test_a_moved_model_is_the_one_built_there_and_the_original_stays():
    model = hybrid()
    exact, noisy = there_and_back(model), using(model, noise=NOISE)
    assert_close(there_and_back(noisy), there_and_back(hybrid(noise=NOISE)))
    assert (there_and_back(noisy)[0] - exact[0]).abs().min() > 1e-3
    assert_close(there_and_back(using(noisy)), exact)
    noisy[0].reset_parameters()
    assert_close(there_and_back(model), exact)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"shots": 100_000, "seed": 1}, 0.04),
        ({"estimator": StatevectorEstimator(), "gradient": "parameter_shift"}, 1e-9),
    ],
    ids=["shots", "estimator"],
)
def test_measured_slopes_agree_with_exact_ones(options, tolerance):
    model = hybrid()
    exact = there_and_back(model)
    assert_close(there_and_back(using(model, **options)), exact, atol=tolerance, rtol=0)


def test_a_backend_gives_the_slopes_of_its_noise_model():
    layer, backend = hybrid()[0], FakeManilaV2()
    on_device = layer.using(backend=backend, shots=10_000, gradient="parameter_shift", seed=1)
    expected = there_and_back(layer.using(noise=qn.noise.device_model(backend)))
    assert_close(there_and_back(on_device), expected, atol=0.04, rtol=0)
    assert "backend=fake_manila, shots=10000" in repr(on_device)


def test_a_seed_repeats_the_noise_but_layers_do_not_share_it():
    layers = torch.nn.ModuleList(QuantumLayer(qn.QMLP(2, 2, 1), torch.ones(8)) for _ in range(2))
    first, again = (
        torch.stack([layer(torch.ones(9, 2)) for layer in using(layers, shots=20, seed=3)])
        for _ in range(2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(*first)


def test_a_demand_for_exact_values_moves_along():
    layer = QuantumLayer(qn.QMLP(2, 2, max_error=0)).using(noise=NOISE)
    assert layer.network.place.simulation.max_error == 0


def test_noise_that_would_not_act_is_refused():
    with pytest.raises(ValueError, match="Linear holds no quantum layer"):
        using(torch.nn.Linear(1, 1), noise=NOISE)
    with pytest.raises(ValueError, match="needs labels"):
        using(hybrid(), noise=qn.AdversarialNoise(0.1))
