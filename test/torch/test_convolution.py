import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import Statevector
from torch.autograd import gradcheck
from torch.func import functional_call
from torch.testing import assert_close

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.torch import QuantumConv2d


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def cosine_of_a_sum(size):
    """Turns about one axis add up, so this filter is the cosine of a classical one."""
    x, w, circuit = ParameterVector("x", size), ParameterVector("w", size), QuantumCircuit(1)
    for value, weight in zip(x, w, strict=True):
        circuit.ry(value * weight, 0)
    return qn.CircuitNetwork(circuit, x, w)


@pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
@pytest.mark.parametrize("batch", [(), (2,), (0,)], ids=str)
@pytest.mark.parametrize(
    "shape",
    [
        {"kernel_size": 1},
        {"kernel_size": (2, 3), "stride": (3, 2), "padding": (0, 2)},
        {"kernel_size": 2, "dilation": (3, 2), "groups": 2, "padding": "valid"},
        {"kernel_size": (4, 2), "dilation": (1, 2), "padding": "same"},
        {"kernel_size": (7, 6), "groups": 2},
    ],
    ids=str,
)
def test_patches_and_slopes_are_those_of_conv2d(shape, batch):
    classical = torch.nn.Conv2d(4, 6, **shape, bias=False).double()
    network = cosine_of_a_sum(classical.weight[0].numel())
    quantum = QuantumConv2d(4, 6, **shape, network=network).double()
    quantum.load_state_dict({"weight": classical.weight.flatten(1)})
    x = torch.randn(*batch, 4, 7, 6, dtype=torch.float64, requires_grad=True)
    ours, theirs = quantum(x), classical(x).cos()
    assert_close(ours, theirs)
    assert ours.is_contiguous()
    pull = torch.randn_like(ours)
    by_x, by_weight = torch.autograd.grad(theirs, [x, classical.weight], pull)
    assert_close(torch.autograd.grad(ours, [x, quantum.weight], pull), (by_x, by_weight.flatten(1)))


def test_the_default_filter_is_the_circuit_that_the_manual_describes():
    layer, patch = QuantumConv2d(1, 4, (1, 3), num_qubits=2).double(), [0.3, -1.2, 0.8]
    expected = []
    for weights in layer.weight.tolist():
        circuit = QuantumCircuit(2)
        for qubit in range(2):
            circuit.h(qubit)
            for index, rotate in enumerate([circuit.ry, circuit.rz, circuit.ry]):
                rotate(weights[3 * qubit + index] * patch[index], qubit)
        circuit.rzz(weights[6], 0, 1)
        for qubit in range(2):
            circuit.rz(weights[7 + 2 * qubit], qubit)
            circuit.rx(weights[8 + 2 * qubit], qubit)
        expected += [Statevector(circuit).probabilities([qubit]) @ [1, -1] for qubit in range(2)]
    assert_allclose(layer(torch.from_numpy(np.array([[patch]]))).detach().ravel(), expected)


@pytest.mark.parametrize("noise", [None, qn.noise.depolarizing_model(0.01, 0.05)])
def test_gradcheck_where_the_last_filter_has_qubits_to_spare(noise):
    layer = QuantumConv2d(2, 6, (1, 2), groups=2, num_qubits=2, noise=noise).double()
    x = torch.randn(2, 1, 2, 2, 3, dtype=torch.float64, requires_grad=True)
    assert layer(x).shape == (2, 1, 6, 2, 2)
    assert gradcheck(lambda x, w: functional_call(layer, {"weight": w}, x), (x, layer.weight))


def test_it_learns_to_tell_bars_apart():
    y, x = torch.arange(64) % 2, 0.2 * torch.rand(64, 1, 4, 4)
    x[torch.arange(64), 0, torch.randint(4, (64,))] += 1
    x[y == 1] = x[y == 1].mT
    model = torch.nn.Sequential(
        QuantumConv2d(1, 2, 2), torch.nn.AdaptiveMaxPool2d(1), torch.nn.Flatten()
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(5 * model(x[:32]), y[:32]).backward()
        optimizer.step()
    assert torch.equal(model(x[32:]).argmax(1), y[32:])


def test_printing():
    assert repr(QuantumConv2d(2, 6, 3, padding="same", groups=2, shots=10)) == (
        "QuantumConv2d(2, 6, kernel_size=(3, 3), stride=(1, 1), padding='same', groups=2, "
        "network=CircuitNetwork, num_qubits=3, shots=10)"
    )


def without_weights():
    circuit = QuantumCircuit(1)
    circuit.ry(ParameterVector("x", 1)[0], 0)
    return qn.CircuitNetwork(circuit, circuit.parameters)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QuantumConv2d(3, 4, 2, groups=2), "in_channels must be a multiple of groups"),
        (lambda: QuantumConv2d(1, 0, 2), "out_channels must be an integer"),
        (lambda: QuantumConv2d(1, 1, (1, 2, 3)), "kernel_size must be an integer or a pair"),
        (lambda: QuantumConv2d(1, 1, 2, padding=-1), "padding must be an integer of at least 0"),
        (lambda: QuantumConv2d(1, 1, 2, padding="full"), "padding must be one of"),
        (lambda: QuantumConv2d(1, 1, 2, 2, "same"), "needs a stride of 1"),
        (
            lambda: QuantumConv2d(1, 2, 2, network=qn.QMLP(3, 2)),
            "4 values, but the network takes 3",
        ),
        (lambda: QuantumConv2d(1, 3, 2, network=qn.QMLP(4, 2)), "does not divide the 3"),
        (lambda: QuantumConv2d(1, 2, 2, network=qn.QMLP(4, 2), shots=9), "shots would have no"),
        (lambda: QuantumConv2d(1, 2, 1, network=without_weights()), "all filters are equal"),
        (lambda: QuantumConv2d(2, 1, 1)(torch.ones(2, 1, 3, 3)), r"\(..., 2, height, width\)"),
        (lambda: QuantumConv2d(1, 1, 3)(torch.ones(1, 2, 5)), r"spans \(3, 3\) pixels"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
