"""Every interface, at small, odd and large sizes. Name sections to run only those."""

import resource
import subprocess
import sys
from itertools import cycle
from time import perf_counter
from unittest import mock

import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.neural_networks.objective import Objective
from qiskit_qcnn_noise.simulator.assembly import stacks
from qiskit_qcnn_noise.utils.threads import limit_threads
from test.benchmarks.timing import best_time, duration, factor, print_machine, print_table

RNG = np.random.default_rng(0)
DEPOLARIZING = qn.noise.depolarizing_model(0.001, 0.01)


def timed(call):
    return duration(best_time(call, 0.1, 1))


def step_of(network, count):
    rows, weights = (
        RNG.normal(size=(count, network.num_inputs)),
        RNG.normal(size=network.num_weights),
    )
    targets = RNG.normal(size=(count, *network.output_shape))
    moved = cycle([weights, weights + 1e-3])  # as in training, where each step synthesises anew
    return rows, weights, lambda: network.loss_and_gradient(rows, targets, next(moved))


def networks():
    cases = [
        ("QMLP", (2, 3, 1), (1, 100_000)),
        ("QMLP", (5, 3, 30), (1, 37, 100_000)),
        ("QMLP", (11, 3, 7), (1, 37, 1001)),
        ("QMLP", (15, 3, 9), (1, 37)),
        ("QMLP", (20, 3, 11), (1,)),
        ("QMLP", (78, 3, 2), (101, 1001)),
        ("QMLP", (784, 3, 2), (101, 1001)),
        ("DeepQMLP", (5, 3, 3, 4), (1, 37, 100_000)),
        ("QCNN", (5, 2), (1, 37, 100_000)),
        ("QCNN", (10, 3), (1, 37, 1001)),
        ("QCNN", (16, 2), (3,)),
    ]

    def row(kind, sizes, count):
        building = best_time(lambda: getattr(qn, kind)(*sizes), 0, 1)
        network = getattr(qn, kind)(*sizes)
        rows, weights, step = step_of(network, count)
        is_small = count * network.num_weights < 3e6
        backward = timed(lambda: network.backward(rows, weights)) if is_small else ""
        forward = timed(lambda: network.forward(rows, weights))
        return [f"{kind}{sizes}", f"{count:,}", duration(building), forward, timed(step), backward]

    header = ["network", "rows", "building", "`forward`", "`loss_and_gradient`", "`backward`"]
    print_table(header, (row(kind, sizes, n) for kind, sizes, counts in cases for n in counts))


def noise():
    places = {
        "exact": {},
        "depolarizing model": {"noise": DEPOLARIZING},
        "thermal model": {"noise": qn.noise.thermal_model(1e-4, 1e-4, 5e-8, 4e-7)},
        "readout model": {"noise": qn.noise.readout_model(0.02)},
        "adversary, 10 steps": {"noise": qn.AdversarialNoise(0.1)},
        "finite differences": {"gradient": "finite_difference"},
        "the same, Gaussian noise": {"noise": qn.GaussianNoise(0.001)},
        "the same, 1,000 shots": {"shots": 1000},
        "SPSA, 1,000 shots": {"shots": 1000, "gradient": "spsa"},
        "parameter shift": {"gradient": "parameter_shift"},
    }
    builders = {"QMLP": (5, 3, 3), "DeepQMLP": (5, 3, 2, 2), "QCNN": (7, 2)}

    def cell(kind, options):
        if kind == "QCNN" and options.get("gradient") == "parameter_shift":
            return ""
        return timed(step_of(getattr(qn, kind)(*builders[kind], **options), 101)[2])

    header = ["a step on 101 rows", *(f"{kind}{sizes}" for kind, sizes in builders.items())]
    print_table(
        header, ([name, *(cell(kind, o) for kind in builders)] for name, o in places.items())
    )


def estimators():
    def row(kind, count, options):
        rows = RNG.normal(size=(count, 5))
        labels = (rows[:, 0] * rows[:, 1] > 0).astype(int)
        epochs = 20 if count > 10_000 else 100
        model = kind(max_iter=epochs, tol=0, random_state=0, **options).fit(rows, labels)
        spent, evaluate = [], Objective.evaluate

        def timed_evaluate(*arguments):
            start = perf_counter()
            result = evaluate(*arguments)
            spent.append((start, perf_counter()))
            return result

        def shares():
            """From the first gradient to the last: all time, and that inside the gradients."""
            spent.clear()
            with mock.patch.object(Objective, "evaluate", timed_evaluate):
                model.fit(rows, labels)
            return spent[-1][1] - spent[0][0], np.diff(spent).sum()

        whole, inside = np.array(min(shares() for _ in range(3))) / model.n_iter_
        steps = -(-count // options.get("batch_size", count))
        setup = timed(lambda: kind(max_iter=0, **options).fit(rows, labels))
        times = map(duration, (whole, inside, 1.5 * inside + steps * 50e-6))
        name = f"{kind.__name__}, {options.get('optimizer', 'L-BFGS')}"
        return [name, f"{count:,}", setup, *times, timed(lambda: model.predict(rows))]

    batches = {"optimizer": "adagrad", "batch_size": 30}
    cases = [(n, {}) for n in (151, 100_000)] + [(151, batches)]
    kinds = (qn.QMLPClassifier, qn.DeepQMLPClassifier, qn.QCNNClassifier)
    header = [
        "estimator",
        "rows",
        "setting up",
        "an epoch",
        "its gradients",
        "1.5x those + 50 µs a step",
        "`predict`",
    ]
    print_table(header, (row(kind, *case) for kind in kinds for case in cases))


def primitives():
    circuit = efficient_su2(6, reps=2)
    observable = SparsePauliOp(["ZZIIII", "IIXXII", "YIIIIY"], [1, 0.5, -1])
    values = RNG.normal(size=(1001, circuit.num_parameters))
    cases = {
        "one pub of one row": [(circuit, observable, values[0])],
        "one pub of 1,001 rows": [(circuit, observable, values)],
        "301 pubs of one row": [(circuit, observable, row) for row in values[:301]],
        "301 bound circuits": [
            (circuit.assign_parameters(row), observable) for row in values[:301]
        ],
    }

    def row(name, pubs):
        ours, theirs = (
            best_time(lambda e=e: e.run(pubs).result(), 0.2, 1)
            for e in (qn.ExactEstimator(), StatevectorEstimator())
        )
        return [name, duration(ours), duration(theirs), factor(theirs / ours)]

    header = ["6 qubits, 36 angles", "`ExactEstimator`", "`StatevectorEstimator`", "lead"]
    print_table(header, (row(*case) for case in cases.items()))


def others():
    def rows():
        yield ["the 2,601 phase states", timed(qn.datasets.load_phase_states)]

    print_table(["call", "time"], rows())


def threads():
    def row(network, name, count):
        step = step_of(network, count)[2]
        with limit_threads(1):
            one = best_time(step)
        many = best_time(step)
        return [name, f"{count:,}", duration(one), duration(many), f"{one / many:.2f}x"]

    cases = [
        (qn.QMLP(4, 3, 4), "QMLP(4, 3, 4)", (30, 1000)),
        (qn.QMLP(10, 3, 4), "QMLP(10, 3, 4)", (128, 2000)),
        (qn.QMLP(64, 3, 2), "QMLP(64, 3, 2)", (2000,)),
        (qn.QCNN(9, 3), "QCNN(9, 3)", (51, 20_000)),
    ]
    header = ["a step", "rows", "one thread", "all threads", "gain"]
    print_table(header, (row(network, name, n) for network, name, counts in cases for n in counts))


def arithmetic():
    """The operations counted are those that the kernels do, a multiply-add being two."""
    left, right = RNG.normal(size=(1, 4096, 128)), RNG.normal(size=(1, 128, 256))
    peak = 2 * left.size * 256 / best_time(lambda: stacks.product(left, right), 1)
    print(f"Our matrix product reaches {peak / 1e9:.0f} GFLOP/s on all threads.\n")
    # For each real number of a state: a rotation takes 3 operations forward and 8 back, and a
    # dense block of real size d takes 2d forward and 6d back.
    dense = {9: 2 * 32 + 8 * 16 + 6 * 2, 8: 3 * 16 + 7 * 8 + 4 * 2 + 32}
    cases = [
        ("qmlp (10, 4, 128)", qn.QMLP(10, 3, 4), 128, 11 * 48 * 2048 * 128),
        ("qcnn (9, 1, 51)", qn.QCNN(9, 3), 51, 8 * dense[9] * 1024 * 51),
        (
            "qcnn (8, 1, 2000)",
            qn.QCNN(8, 2),
            2000,
            8 * dense[8] * 512 * 256 + 256 * (288 * 4512 + 1024 * 256),
        ),
    ]

    def row(name, network, count, operations):
        rows, weights, _ = step_of(network, count)
        if name.startswith("qcnn"):
            rows = rows + 1j * rows[::-1] if network.num_qubits == 9 else rows
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        targets = np.zeros((count, *network.output_shape))
        rate = operations / best_time(lambda: network.loss_and_gradient(rows, targets, weights), 1)
        return [name, f"{operations / 1e6:.0f}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"]

    print_table(["workload", "MFLOP", "GFLOP/s", "share"], (row(*case) for case in cases))


MEMORY_CASES = {
    "24 qubits, 12 layers, 2 rows": (lambda: qn.QMLP(24, 3, 12), 2),
    "10 qubits, 5 layers, gate noise, 30 rows": (lambda: qn.QMLP(10, 3, 5, noise=DEPOLARIZING), 30),
    "12 qubits, 6 layers, gate noise, 2 rows": (lambda: qn.QMLP(12, 3, 6, noise=DEPOLARIZING), 2),
}


def one_gradient(name):
    build, count = MEMORY_CASES[name]
    start = perf_counter()
    step_of(build(), count)[2]()
    print(
        duration(perf_counter() - start),
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB",
        sep="|",
    )


def memory():
    def row(name):
        script = f"from test.benchmarks.interfaces import one_gradient; one_gradient({name!r})"
        return [
            name,
            *subprocess.check_output([sys.executable, "-c", script], text=True).strip().split("|"),
        ]

    print_table(
        ["one gradient of a QMLP", "time", "the process's peak memory"], map(row, MEMORY_CASES)
    )


SECTIONS = (networks, noise, estimators, primitives, others, threads, arithmetic, memory)

if __name__ == "__main__":
    print_machine()
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
