"""Our step beside every peer's, in one run, with a check that the answers agree.

The peers are in ``../shared/peers``, and need the packages of its ``requirements.txt``.
"""

import argparse
import json
import os
import subprocess
import sys
from time import perf_counter

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import EstimatorQNN
from scipy.special import log_softmax

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import (
    SHARED,
    best_time,
    duration,
    factor,
    print_machine,
    print_table,
    process_time,
)

PEERS = SHARED / "peers"
STOCK = ("qiskit-ml", "qiskit")
ROWS = [  # workload, qubits, layers, batch, values only
    ("qmlp", 4, 4, 30, False),
    ("qmlp", 10, 4, 128, False),
    ("qmlp", 16, 2, 16, False),
    ("qcnn", 9, 1, 51, False),
    ("qcnn", 8, 1, 2000, False),
    ("noisy-qmlp", 4, 8, 150, True),
    ("noisy-qmlp", 4, 4, 30, False),
    ("noisy-qmlp", 6, 4, 30, False),
    ("user-circuit", 6, 3, 64, False),
]
FIT_IRIS = """
import qiskit_qcnn_noise as qn
from sklearn.datasets import load_iris
qn.QMLPClassifier().fit(*load_iris(return_X_y=True))
"""


def network_of(work, workloads, **options):
    if work.name == "qcnn":
        return qn.QCNN(work.qubits, 3 if work.qubits == 9 else 2, **options)
    if work.name == "user-circuit":
        circuit = workloads.circuit(work)
        inputs, weights = circuit.parameters[: work.qubits], circuit.parameters[work.qubits :]
        return qn.CircuitNetwork(circuit, inputs, weights, **options)
    return qn.QMLP(work.qubits, 3, work.layers, noise=work.noise_model, **options)


def our_step(work, workloads, forward=False, **options):
    network = network_of(work, workloads, **options)
    loss = "cross_entropy" if "qmlp" in work.name else "squared_error"

    def value():
        logs = log_softmax(network.forward(work.X, work.weights), axis=1)
        return -logs[np.arange(len(logs)), work.y].mean(), None

    return (
        value if forward else lambda: network.loss_and_gradient(work.X, work.y, work.weights, loss)
    )


def upstream_step(work, workloads):
    """Upstream's EstimatorQNN, with only the estimator and the gradient changed."""
    width, count = work.qubits, work.circuit_weights
    circuit, estimator = workloads.circuit(work), qn.ExactEstimator(work.noise_model)
    strings = [[qubit] for qubit in range(width)] if "qmlp" in work.name else [range(width)]
    network = EstimatorQNN(
        circuit=circuit,
        observables=[
            SparsePauliOp.from_sparse_list([("Z" * len(s), s, 1)], width) for s in strings
        ],
        input_params=circuit.parameters[:width],
        weight_params=circuit.parameters[width:],
        estimator=estimator,
        gradient=qn.AdjointGradient(estimator),
    )

    def step():
        outputs = network.forward(work.X, work.weights[:count])
        jacobian = network.backward(work.X, work.weights[:count])[1]
        by_outputs, by_head = workloads.loss_gradients(work, outputs, work.weights)
        gradient = np.append(np.tensordot(by_outputs, jacobian, 2), by_head)
        return workloads.loss(work, outputs, work.weights), gradient

    return step


def ask_peers(*arguments):
    command = [sys.executable, "-B", PEERS / "peers.py", *map(str, arguments)]
    # Stock Qiskit's many small products are faster on one BLAS thread.
    settings = {"OPENBLAS_NUM_THREADS": "1"} if set(STOCK) & set(arguments) else {}
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | settings
    ).stdout


def time_peers(row, only):
    name, qubits, layers, batch, forward = row
    sizes = ["--qubits", qubits, "--layers", layers, "--batch", batch] + ["--forward"] * forward
    names = [peer for peer in ask_peers(name, "--list").split() if forward or peer != "aer"]
    return {
        peer: json.loads(ask_peers(name, "--peer", peer, "--seconds", 1, *sizes))
        for peer in names
        if not only or peer in only
    }


def check_agreement(step, results):
    loss, gradient = step()
    for peer, result in results.items():
        if result["loss"] is not None:
            np.testing.assert_allclose(loss, result["loss"], atol=1e-8, err_msg=peer)
        if result["grad_norm"] is not None:
            np.testing.assert_allclose(
                np.linalg.norm(gradient), result["grad_norm"], atol=1e-8, err_msg=peer
            )


def compare(row, workloads, only, ratios, others):
    work, results = workloads.make(*row[:4]), time_peers(row, only)
    our_step(workloads.make(*row[:3], 1), workloads)()  # loads the kernels
    start = perf_counter()
    step = our_step(work, workloads, row[4])
    check_agreement(step, results)
    first, ours = perf_counter() - start, best_time(step, 1)
    fastest = min(results, key=lambda peer: results[peer]["steady_s"])
    ratios.append(results[fastest]["steady_s"] / ours)
    stock = next((results[peer]["steady_s"] for peer in STOCK if peer in results), None)
    label = f"{row[0]} {row[1:4]}" + " values" * row[4]
    if stock and (work.name == "qcnn" or row[:4] in (ROWS[6][:4], ROWS[8][:4])):
        if work.name == "qcnn":
            way, other = (
                "finite differences",
                our_step(work, workloads, gradient="finite_difference"),
            )
        else:
            way, other = "`EstimatorQNN`", upstream_step(work, workloads)
        check_agreement(other, results)
        time = best_time(other, 1)
        others.append([label, way, duration(time), duration(stock), factor(stock / time)])
    peer = f"{duration(results[fastest]['steady_s'])}, {fastest}"
    return [
        label,
        duration(ours),
        duration(first),
        peer,
        factor(ratios[-1]),
        stock and factor(stock / ours),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", action="append", help="time only this peer; may be repeated")
    only = parser.parse_args().peer
    if not PEERS.is_dir():
        print("Skipped: the peers are not in ../shared/peers.")
        return
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(PEERS))
    import workloads

    print_machine()
    ratios, others = [], []
    header = [
        "workload (qubits, layers, batch)",
        "ours",
        "first step",
        "fastest peer",
        "lead",
        "over stock Qiskit",
    ]
    print_table(header, (compare(row, workloads, only, ratios, others) for row in ROWS))
    print(f"Geometric mean {np.exp(np.log(ratios).mean()):.1f}x, least {min(ratios):.1f}x.\n")
    print_table(["workload", "through", "ours", "stock Qiskit", "lead"], others)
    first_step = ["-B", PEERS / "peers.py", "qmlp", "--peer", "tensorcircuit", "--seconds", 0]
    starts = [
        ("`qcnn-noise --help`", ["-m", "qiskit_qcnn_noise", "--help"]),
        ("fit Iris", ["-c", FIT_IRIS]),
        ("TensorCircuit's first step", first_step),
    ]
    print_table(
        ["a new process", "time"], ([name, duration(process_time(*a))] for name, a in starts)
    )


if __name__ == "__main__":
    main()
