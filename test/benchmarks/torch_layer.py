"""``QuantumLayer`` there and back, beside our own gradient, ``TorchConnector`` and PennyLane."""

import argparse
import json
import subprocess
import sys
from functools import partial

import numpy as np
import torch
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import depolarizing_error
from qiskit_machine_learning.connectors import TorchConnector
from torch.nn.functional import mse_loss

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import best_time, duration, factor, print_machine, print_table

NOISE = qn.noise.depolarizing_model(0.004, 0.04)
NETWORKS = [  # name, network, rows
    ("QMLP(2, 3, 1)", partial(qn.QMLP, 2, 3, 1), 100_000),
    ("QMLP(5, 3, 3)", partial(qn.QMLP, 5, 3, 3), 1),
    ("QMLP(5, 3, 3)", partial(qn.QMLP, 5, 3, 3), 100_000),
    ("QMLP(5, 3, 3), gate noise", partial(qn.QMLP, 5, 3, 3, noise=NOISE), 10_000),
    ("QMLP(10, 3, 4)", partial(qn.QMLP, 10, 3, 4), 2_000),
    ("QMLP(64, 64, 2)", partial(qn.QMLP, 64, 64, 2), 1_000),
    ("DeepQMLP(5, 3, 3, 4)", partial(qn.DeepQMLP, 5, 3, 3, 4), 20_000),
    ("QCNN(8, 2)", partial(qn.QCNN, 8, 2), 10_000),
]
CASES = [  # qubits, layers, rows, depolarizing after each CX
    (2, 1, 1, 0),
    (4, 2, 32, 0),
    (4, 2, 1024, 0),
    (8, 3, 256, 0),
    (12, 3, 64, 0),
    (16, 2, 8, 0),
    (4, 2, 64, 0.02),
]
ROUNDS = 5
MAX_JACOBIAN = 4e8  # numbers


def best_times(*calls):
    """They take turns, so that the machine's drift meets all alike."""
    return np.min([[best_time(call, 0.1, 1) for call in calls] for _ in range(ROUNDS)], axis=0)


def against_our_gradient(name, build, rows):
    network = build()
    layer = qn.torch.QuantumLayer(network)
    X, y = torch.rand(rows, network.num_inputs), torch.rand(rows, *network.output_shape)
    arrays = [tensor.detach().double().numpy() for tensor in (X, y, layer.weight)]

    def step(layer, X):
        return lambda: mse_loss(layer(X), y).backward()

    own, *others = best_times(
        lambda: network.loss_and_gradient(*arrays),
        step(layer, X),
        step(layer, X.clone().requires_grad_()),
    )
    connector = ""
    if y.numel() * network.num_weights < MAX_JACOBIAN:
        connector = factor(best_time(step(TorchConnector(network), X), least=1) / own)
    return [name, f"{rows:,}", duration(own), *(f"{t / own:.2f}x" for t in others), connector]


def entangling_layers(qubits, layers, noise):
    x, w = ParameterVector("x", qubits), ParameterVector("w", 3 * qubits * layers)
    circuit, angles = QuantumCircuit(qubits), iter(w)
    for qubit in range(qubits):
        circuit.rx(x[qubit], qubit)
    for _ in range(layers):
        for qubit in range(qubits):
            for rotate in (circuit.rz, circuit.ry, circuit.rz):
                rotate(next(angles), qubit)
        for qubit in range(qubits):
            circuit.cx(qubit, (qubit + 1) % qubits)
            if noise:
                circuit.append(depolarizing_error(noise, 1), [qubit])
    reads = [SparsePauliOp.from_sparse_list([("Z", [q], 1)], qubits) for q in range(qubits)]
    return qn.CircuitNetwork(circuit, x, w, reads, max_error=0)


def against_pennylane(python, qubits, layers, rows, noise):
    layer = qn.torch.QuantumLayer(entangling_layers(qubits, layers, noise)).double()
    X = torch.rand(rows, qubits, dtype=torch.float64, requires_grad=True)
    case = {"qubits": qubits, "layers": layers, "noise": noise}
    case |= {"X": X.tolist(), "weights": layer.weight.tolist()}
    command = [python, "-m", "test.benchmarks.torch_peer"]
    peers = json.loads(subprocess.check_output(command, input=json.dumps(case), text=True))

    def step():
        return torch.autograd.grad(layer(X).square().mean(), [X, layer.weight])

    slopes = torch.cat([part.flatten() for part in step()])
    for device, peer in peers.items():
        np.testing.assert_allclose(slopes, peer["slopes"], atol=1e-8, err_msg=device)
    ours, (theirs, device) = best_time(step, 1), min((p["seconds"], d) for d, p in peers.items())
    label = f"{qubits}, {layers}, {rows:,}" + ", noisy" * bool(noise)
    return [label, duration(ours), f"{duration(theirs)}, `{device}`", factor(theirs / ours)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one with PennyLane and PyTorch")
    python = parser.parse_args().python
    torch.manual_seed(0)
    print_machine()
    header = ["`loss_and_gradient`", "`QuantumLayer`", "to the inputs too", "`TorchConnector`"]
    print_table(["network", "rows", *header], (against_our_gradient(*row) for row in NETWORKS))
    if subprocess.run([python, "-c", "import pennylane"], capture_output=True).returncode:
        print("Skipped PennyLane: name an interpreter that has it with --python.")
        return
    print_table(
        ["qubits, layers, rows", "`QuantumLayer`", "`TorchLayer` at its fastest", "lead"],
        (against_pennylane(python, *case) for case in CASES),
    )


if __name__ == "__main__":
    main()
