"""`FidelityKernel` beside upstream's statevector kernel, and under noise beside Aer.

python -m test.benchmarks.fidelity
"""

from time import perf_counter

import numpy as np
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_machine_learning.algorithms import PegasosQSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import best_time, duration, factor, print_machine, print_table

RNG = np.random.default_rng(0)
MAPS = {
    "zz": zz_feature_map,
    "zz, linear": lambda qubits: zz_feature_map(qubits, entanglement="linear"),
}
NOISES = {
    "depolarizing": qn.noise.depolarizing_model(0.001, 0.01),
    "thermal": qn.noise.thermal_model(1e-4, 1e-4),
}
AER_PAIRS = 8
AER_SETTINGS = [  # without fusion it is three times slower
    {"max_parallel_experiments": at_once, **fusion}
    for at_once in (0, 1)
    for fusion in ({}, {"fusion_threshold": 1})
]


def our_cells(feature_map, X, **options):
    """The matrix, the time of a call, and that of building a kernel and calling it once."""
    kernel = qn.FidelityKernel(feature_map, **options)
    first = best_time(lambda: qn.FidelityKernel(feature_map, **options).evaluate(X), least=1)
    return kernel.evaluate(X), best_time(lambda: kernel.evaluate(X)), first


def clean(name, qubits, size):
    feature_map, X = MAPS[name](qubits), RNG.uniform(0, 2, (size, qubits))
    matrix, ours, first = our_cells(feature_map, X)
    upstream, found = FidelityStatevectorKernel(feature_map=feature_map), []
    theirs = best_time(lambda: found.append(upstream.evaluate(X)), least=1)
    assert np.abs(matrix - found[0]).max() < 1e-9
    times = map(duration, (ours, first, theirs))
    return [name, qubits, size, *times, factor(theirs / ours), factor(theirs / first)]


def aer_pairs(feature_map, X, model):
    """Some entries of the first row, and the time of each by Aer's own clock at its quickest."""
    there, circuits = feature_map.assign_parameters(X[0]), []
    for y in X[1 : 1 + AER_PAIRS]:
        circuits.append(there.compose(feature_map.assign_parameters(y).inverse()))
        circuits[-1].save_probabilities()
    results = [
        AerSimulator(method="density_matrix", noise_model=model, **options)
        .run(circuits, shots=1)
        .result()
        for options in AER_SETTINGS
    ]
    chances = [results[0].data(index)["probabilities"][0] for index in range(len(circuits))]
    return chances, min(each.metadata["time_taken_execute"] for each in results) / len(circuits)


def noisy(name, noise, qubits, size):
    feature_map, X = MAPS[name](qubits), RNG.uniform(0, 2, (size, qubits))
    matrix, ours, first = our_cells(feature_map, X, noise=NOISES[noise])
    chances, each = aer_pairs(feature_map, X, NOISES[noise])
    assert np.abs(matrix[0, 1 : 1 + AER_PAIRS] - chances).max() < 1e-9
    theirs = each * size * (size - 1) / 2
    times = map(duration, (ours, first, theirs))
    return [name, noise, qubits, size, *times, factor(theirs / ours), factor(theirs / first)]


def others():
    X = RNG.uniform(0, 2, (200, 100))
    for noise in (None, "thermal"):
        under = f", {noise} noise" if noise else ""
        _, ours, _ = our_cells(z_feature_map(100), X, noise=NOISES.get(noise))
        yield f"200 rows, z on 100 qubits{under}", duration(ours)
        kernel, rows = qn.FidelityKernel(zz_feature_map(4), noise=NOISES.get(noise)), X[:, :4]
        one = best_time(lambda: kernel.evaluate(rows[0], rows[1]))  # noqa: B023
        yield f"one entry, zz on 4 qubits{under}", duration(one)
        start = perf_counter()
        PegasosQSVC(kernel, seed=0).fit(rows, rows[:, 0] > 1)
        yield f"Pegasos, 1,000 steps on 200 rows, the same{under}", duration(perf_counter() - start)


if __name__ == "__main__":
    print_machine()
    sizes, leads = ["qubits", "rows", "ours", "first call"], ["lead", "on the first call"]
    cases = [
        ("zz", 2, 20),
        ("zz", 4, 50),
        ("zz", 8, 200),
        ("zz, linear", 8, 200),
        ("zz", 12, 200),
        ("zz", 8, 1000),
    ]
    print_table(["feature map", *sizes, "upstream", *leads], (clean(*case) for case in cases))
    cases = [
        ("zz", "depolarizing", 2, 20),
        ("zz", "depolarizing", 4, 200),
        *((name, noise, 8, 200) for name in ("zz", "zz, linear") for noise in NOISES),
        ("zz, linear", "depolarizing", 8, 1000),
    ]
    print_table(["feature map", "noise", *sizes, "Aer", *leads], (noisy(*case) for case in cases))
    print_table(["call", "time"], others())
