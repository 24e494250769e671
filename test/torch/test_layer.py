import copy
import io
import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from torch.autograd import gradcheck
from torch.func import functional_call
from torch.testing import assert_close

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.torch import QuantumLayer
from qiskit_qcnn_noise.utils.threads import thread_count

NOISE = qn.noise.depolarizing_model(0.01, 0.05)


def own_circuit(inputs, weights):
    x, w, circuit = ParameterVector("x", inputs), ParameterVector("w", weights), QuantumCircuit(2)
    for index, angle in enumerate([*x, *w]):
        circuit.ry(angle, index % 2)
        circuit.crx(0.7, index % 2, 1 - index % 2)
    return circuit, x, w


def cosine(**options):
    """Its output is cos(x + w)."""
    x, w, circuit = Parameter("x"), Parameter("w"), QuantumCircuit(1)
    circuit.ry(x, 0)
    circuit.ry(w, 0)
    return qn.CircuitNetwork(circuit, [x], [w], **options)


NETWORKS = {
    "head": lambda: qn.QMLP(3, 2, 1, bias=True),
    "stages": lambda: qn.DeepQMLP(2, 2, 1, 2),
    "noise": lambda: qn.QMLP(2, 2, 1, noise=NOISE),
    "parameter shift": lambda: qn.QMLP(2, 2, 1, gradient="parameter_shift"),
    "amplitudes": lambda: qn.QCNN(3, 2, blocks="two_qubit"),
    "complex amplitudes": lambda: qn.QCNN(3, 2),
    "no inputs": lambda: qn.CircuitNetwork(*own_circuit(0, 3), ["ZI", "XZ"]),
    "no weights": lambda: qn.CircuitNetwork(*own_circuit(3, 0), ["ZI", "XZ"]),
    "probabilities": lambda: qn.SamplerNetwork(*own_circuit(2, 2), lambda i: divmod(i, 2), (2, 2)),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def layer_and_input(name, batch):
    layer = QuantumLayer(NETWORKS[name]()).double()
    dtype = torch.complex128 if "complex" in name else torch.float64
    return layer, torch.randn(*batch, layer.network.num_inputs, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("name", NETWORKS)
def test_gradcheck(name):
    layer, x = layer_and_input(name, (2, 1))
    assert gradcheck(lambda x, w: functional_call(layer, {"weight": w}, x), (x, layer.weight))


@pytest.mark.parametrize("batch", [(), (1,), (2, 8), (0,), (3, 0)], ids=str)
@pytest.mark.parametrize("name", ["head", "complex amplitudes", "no inputs", "probabilities"])
def test_any_batch_axes(name, batch):
    layer, x = layer_and_input(name, batch)
    outputs, weights = layer(x), layer.weight.detach().numpy()
    assert outputs.shape == (*batch, *layer.network.output_shape)
    for index in np.ndindex(batch):
        alone = layer.network.forward(x[index].detach().numpy()[None], weights)
        assert_allclose(outputs[index].detach(), alone[0], atol=1e-12)
    (outputs * torch.rand_like(outputs)).sum().backward()
    assert layer.weight.grad.any() == (0 not in batch)


def test_a_network_without_inputs_needs_no_argument():
    layer = QuantumLayer(NETWORKS["no inputs"]())
    assert_close(layer(), layer(torch.empty(2, 0))[1])


@pytest.mark.parametrize(
    ("given", "own", "result"),
    [
        (torch.float32, torch.float32, torch.float32),
        (torch.float64, torch.float32, torch.float64),
        (torch.float32, torch.float64, torch.float64),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.int64, torch.float32, torch.float32),
    ],
)
def test_types(given, own, result):
    layer, x = QuantumLayer(cosine(), [0.5], dtype=own), torch.tensor([[1], [2]], dtype=given)
    outputs = layer(x.requires_grad_(x.is_floating_point()))
    angles = x.detach().double() + 0.5
    assert_close(outputs, angles.cos().to(result))
    outputs.sum().backward()
    assert_close(layer.weight.grad, -angles.sin().sum(0).to(own))
    assert_close(x.grad, -angles.sin().to(given) if x.requires_grad else None)


def test_views_of_other_tensors_are_read_as_they_look():
    layer, x = layer_and_input("complex amplitudes", (8,))
    for view in (x.T, x.conj(), x.conj().imag, x[::2], x[:1].expand(3, 8)):
        assert_close(layer(view), layer(torch.tensor(view.tolist(), dtype=view.dtype)))


def test_earlier_layers_learn_without_a_flag():
    model = torch.nn.Sequential(torch.nn.Linear(2, 1), QuantumLayer(cosine()))
    x = torch.randn(5, 2)
    expected = torch.cos(model[0](x) + model[1].weight).sum()
    parameters = list(model.parameters())
    assert_close(*(torch.autograd.grad(loss, parameters) for loss in (model(x).sum(), expected)))


def test_only_the_slopes_that_are_needed_are_prepared():
    layer, x = QuantumLayer(cosine()), torch.ones(2, 1)
    with mock.patch.object(layer.network, "vjp", wraps=layer.network.vjp) as vjp:
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                assert_close(layer(x), torch.cos(x + layer.weight))
        assert not copy.copy(layer).requires_grad_(False)(x).requires_grad
        vjp.assert_not_called()
        layer.requires_grad_()(x)
        layer(x.requires_grad_())
    assert [call.kwargs["input_gradients"] for call in vjp.call_args_list] == [False, True]


@pytest.mark.parametrize("changed", ["input", "weight"])
def test_a_change_in_place_before_backward_is_refused_as_by_linear(changed):
    layer, x = layer_and_input("head", (2,))
    outputs = layer(x)
    with torch.no_grad():
        (x if changed == "input" else layer.weight).add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        outputs.sum().backward()


def test_outputs_may_be_changed_in_place():
    layer, x = QuantumLayer(cosine(), [0.0]).double(), torch.tensor([[1.0], [2.0]]).double()
    layer(x).relu_().sum().backward()
    assert_close(layer.weight.grad, -x[0].sin())


def test_second_derivatives_are_refused():
    layer, x = layer_and_input("head", (2,))
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(layer(x).sum(), x, create_graph=True)


def test_slopes_that_cannot_be_measured_are_refused():
    layer = QuantumLayer(qn.QCNN(3, 2, blocks="two_qubit", shots=10))
    layer(torch.rand(2, 8)).sum().backward()
    with pytest.raises(RuntimeError, match="slopes by states"):
        layer(torch.rand(2, 8, requires_grad=True)).sum().backward()


def test_state_dict_holds_the_weight_alone_and_loads_without_running_code():
    first, second = (QuantumLayer(NETWORKS["noise"]()) for _ in range(2))
    x, file = torch.rand(3, 2), io.BytesIO()
    assert list(first.state_dict()) == ["weight"]
    assert not torch.equal(first(x), second(x))
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(first(x), second(x))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_trains_apart(clone):
    layer, x = layer_and_input("noise", (3,))
    layer(x).sum().backward()
    twin = clone(layer)
    twin.zero_grad()
    twin(x).sum().backward()
    assert_close(twin.weight.grad, layer.weight.grad)
    torch.optim.SGD(twin.parameters(), 1).step()
    assert_close(twin.weight, layer.weight - layer.weight.grad)


def test_torchs_seed_fixes_the_weights():
    layer = QuantumLayer(NETWORKS["head"]())
    first = layer.weight.clone()
    layer.reset_parameters()
    assert not torch.equal(layer.weight, first)
    torch.manual_seed(0)
    layer.reset_parameters()
    assert torch.equal(layer.weight, first)


def test_torchs_limit_on_threads_holds_for_the_simulator():
    layer, before = QuantumLayer(cosine()), torch.get_num_threads()
    layer.network.forward = lambda X, w: np.full((len(X), 1), thread_count())
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            assert layer(torch.ones(1)).item() == 1
    finally:
        torch.set_num_threads(before)


def test_compiling_a_model_leaves_the_simulator_alone():
    layer, graphs = QuantumLayer(cosine()), []
    compiled = torch.compile(layer, backend=lambda graph, _: graphs.append(graph) or graph)
    x = torch.rand(3, 1)
    assert_close(compiled(x), torch.cos(x + layer.weight))
    assert len(graphs) <= 2  # the reshaping before it and after it


def test_printing_says_where_it_runs():
    assert repr(QuantumLayer(qn.QMLP(3, 2, noise=NOISE, shots=50))) == (
        "QuantumLayer(num_inputs=3, output_shape=(2,), network=QMLP, num_qubits=3, noisy=True, "
        "shots=50)"
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: QuantumLayer(QuantumCircuit(1)), TypeError, "one of ours.*got QuantumCircuit"),
        (lambda: QuantumLayer(cosine(), [1, 2]), ValueError, r"1 weights, got the shape \(2,\)"),
        (lambda: QuantumLayer(cosine(), dtype=torch.cfloat), TypeError, "real floating-point"),
        (lambda: QuantumLayer(cosine(noise=qn.AdversarialNoise(0.1))), ValueError, "labels"),
        (lambda: QuantumLayer(cosine())(torch.ones(2, 3)), ValueError, r"1 values.*\(2, 3\)"),
        (lambda: QuantumLayer(cosine())(), ValueError, "1 values"),
        (lambda: QuantumLayer(cosine())(np.ones(1)), TypeError, "tensor, got ndarray"),
        (lambda: QuantumLayer(cosine())(torch.tensor([1j])), ValueError, "real numbers"),
        (lambda: QuantumLayer(cosine())(torch.tensor([np.nan])), ValueError, "NaN"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_torch_the_error_names_the_extra():
    program = "import sys; sys.modules['torch'] = None; import qiskit_qcnn_noise as qn; qn.torch"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[torch]'" in run.stderr.rpartition("ModuleNotFoundError")[2]
