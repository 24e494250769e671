"""PennyLane's side of ``torch_layer``. It needs only PennyLane and PyTorch, and speaks JSON."""

import json
import sys

import pennylane as qml
import torch

from test.benchmarks.timing import best_time

DEVICES = {"default.qubit": "backprop", "lightning.qubit": "adjoint"}
NOISY_DEVICES = {"default.mixed": "backprop"}


def layer_on(device, method, qubits, layers, noise):
    @qml.qnode(qml.device(device, wires=qubits), interface="torch", diff_method=method)
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(qubits))
        for layer in range(layers):
            for qubit in range(qubits):
                qml.Rot(*weights[layer, qubit], qubit)
            for qubit in range(qubits):
                qml.CNOT([qubit, (qubit + 1) % qubits])
                if noise:
                    qml.DepolarizingChannel(0.75 * noise, qubit)  # the chance of X, Y or Z
        return [qml.expval(qml.Z(qubit)) for qubit in range(qubits)]

    return qml.qnn.TorchLayer(circuit, {"weights": (layers, qubits, 3)}).double()


def measure(device, method, case):
    layer = layer_on(device, method, case["qubits"], case["layers"], case["noise"])
    X, weights = (torch.tensor(case[name], dtype=torch.float64) for name in ("X", "weights"))
    layer.load_state_dict({"weights": weights.view_as(layer.weights)})
    X.requires_grad_()
    slopes = []

    def step():
        slopes[:] = torch.autograd.grad(layer(X).square().mean(), [X, layer.weights])

    seconds = best_time(step, 1, least=1)
    return {"seconds": seconds, "slopes": torch.cat([s.flatten() for s in slopes]).tolist()}


if __name__ == "__main__":
    case = json.load(sys.stdin)
    devices = NOISY_DEVICES if case["noise"] else DEVICES
    print(json.dumps({name: measure(name, method, case) for name, method in devices.items()}))
