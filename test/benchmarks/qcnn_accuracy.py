"""The QCNN's default recipe beside baselines. Name sections to run only those.

All are on test data, but for ``validation``, which shows the data that the recipe was chosen on.
"""

import sys
from functools import partial
from time import perf_counter
from unittest import mock

import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit_ibm_runtime.fake_provider import FakeFez
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.ansatzes.qcnn import qcnn_circuit
from test.benchmarks import validation_sets
from test.benchmarks.public_sets import PUBLISHED, published_tasks, small_tables
from test.benchmarks.timing import MNIST, duration, print_table

SEEDS = range(5)
FORMER = {"encoding": "offset"}
COLUMNS = ["QCNN", "without entangling gates", "tuned RBF kernel", "classical weights"]


class Unentangled:
    """A QCNN of which only one SU(2) on each qubit is left."""

    @staticmethod
    def network_type(**options):
        def one_qubit_gates(width, *others):
            circuit, weights = QuantumCircuit(width), ParameterVector("w", 3 * width)
            for qubit in range(width):
                circuit.append(qn.SpecialUnitaryGate(weights[3 * qubit : 3 * qubit + 3]), [qubit])
            return circuit, tuple(weights), qcnn_circuit(width, *others).kept

        with mock.patch("qiskit_qcnn_noise.neural_networks.qcnn.qcnn_circuit", one_qubit_gates):
            return qn.QCNN(**options)


class UnentangledClassifier(Unentangled, qn.QCNNClassifier):
    pass


class UnentangledRegressor(Unentangled, qn.QCNNRegressor):
    pass


def kinds(data):
    """The QCNN, its unentangled twin and the kernel machine that suit these targets."""
    if data[2].dtype.kind == "f":
        return qn.QCNNRegressor, UnentangledRegressor, SVR
    return qn.QCNNClassifier, UnentangledClassifier, SVC


def fitted(kind, data, seeds=SEEDS, **options):
    return [kind(random_state=seed, **options).fit(data[0], data[2]) for seed in seeds]


def score(models, data, **place):
    """The mean score on held-out rows or, for quantum states, the squared error."""
    _, X, _, y = data
    models = [model.using(**place) if hasattr(model, "using") else model for model in models]
    if np.iscomplexobj(X):  # the phase states are real
        guesses = (model.predict(X if hasattr(model, "using") else X.real) for model in models)
        return np.mean([(guess - y) ** 2 for guess in guesses])
    return np.mean([model.score(X, y) for model in models])


def tuned(data, is_table=True, most=None):
    """An RBF kernel machine, with its width and penalty cross-validated on ``most`` rows."""
    X, y, machine = data[0].real, data[2], kinds(data)[2]
    usual = 1 / X.shape[1] / (1 if is_table else X.var())
    widths = [0.1, 0.3, 1, 3, 10, 30] if is_table else [0.5, 1, 2]
    grid = {"C": [1, 10, 100], "gamma": [usual * width for width in widths]}
    scaler = StandardScaler() if is_table else "passthrough"
    grid = {f"{machine.__name__.lower()}__{name}": values for name, values in grid.items()}
    search = GridSearchCV(make_pipeline(scaler, machine()), grid, cv=3).fit(X[:most], y[:most])
    return [clone(search.best_estimator_).fit(X, y)]


def compared(data, seeds=SEEDS, **tuning):
    """The scores under `COLUMNS`, the head's weights and all weights; and the QCNNs."""
    whole, flat = (fitted(kind, data, seeds) for kind in kinds(data)[:2])
    scores = [score(models, data) for models in (whole, flat, tuned(data, **tuning))]
    return [*scores, whole[0].network_.head.num_weights, len(whole[0].weights_)], whole


def cells(figures, form=".1%"):
    return [
        *(format(each, form) for each in figures[:3]),
        "{:,.0f} of {:,.0f}".format(*figures[3:]),
    ]


def suite():
    if not PUBLISHED.is_file():
        return print("Skipped: the tables are not in ../shared/qml-benchmarks.\n")
    tasks = {f"`{k}`": [compared(data)[0] for data in v] for k, v in published_tasks().items()}
    tasks["all 114"] = sum(tasks.values(), [])  # noqa: RUF017
    print_table(["task", *COLUMNS], ([k, *cells(np.mean(v, axis=0))] for k, v in tasks.items()))


def curves():
    rng = np.random.default_rng(0)
    line = rng.uniform(-np.pi, np.pi, (1300, 1))
    sets = {
        "two moons, accuracy": datasets.make_moons(1300, noise=0.15, random_state=0),
        "sin x, R²": (line, np.sin(line[:, 0]) + 0.1 * rng.normal(size=len(line))),
        "sin 3x, R²": (line, np.sin(3 * line[:, 0]) + 0.1 * rng.normal(size=len(line))),
    }
    splits = {k: train_test_split(*v, train_size=300, random_state=0) for k, v in sets.items()}
    print_table(["task", *COLUMNS], ([k, *cells(compared(v)[0])] for k, v in splits.items()))


def _papers_tasks():
    yield "phase states, loss", qn.datasets.load_phase_states(), ".4f"
    if MNIST.is_dir():
        yield "MNIST, 1 against the rest", qn.datasets.load_mnist(MNIST), ".1%"


def papers():
    def row(name, data, form):
        linear = Ridge() if np.iscomplexobj(data[0]) else LogisticRegression(max_iter=2000)
        line = score([linear.fit(data[0].real, data[2])], data)
        return [name, *cells(compared(data, is_table=False)[0], form), format(line, form)]

    print_table(["task", *COLUMNS, "linear"], (row(*task) for task in _papers_tasks()))


def papers_under_noise():
    noisy = {"noise": qn.GaussianNoise(1e-3), "gradient": "finite_difference"}
    for name, data, form in reversed(list(_papers_tasks())):
        seeds = SEEDS if np.iscomplexobj(data[0]) else range(1)
        found = score(fitted(kinds(data)[0], data, seeds, **noisy), data)
        print(f"{name}, trained under sigma 1e-3: {found:{form}}\n", flush=True)


def digits():
    if not MNIST.is_dir():
        return print("Skipped: the MNIST files are not in ../shared/mnist.\n")

    def row(count, seeds):
        data = qn.datasets.load_mnist(MNIST, range(10), train_size=count, test_size=None)
        figures, models = compared(data, seeds, is_table=False, most=3000)
        return [f"ten digits, {count:,}", *cells(figures), f"{score(models, data, shots=1024):.1%}"]

    sizes = [(10_000, SEEDS), (60_000, range(1))]
    print_table(["task", *COLUMNS, "1,024 shots"], (row(*size) for size in sizes))


def fit_time():
    if MNIST.is_dir():
        data = qn.datasets.load_mnist(MNIST, range(10), train_size=None, test_size=None)
        start = perf_counter()
        models = fitted(qn.QCNNClassifier, data, [1])
        print(f"All 60,000 digits: {duration(perf_counter() - start)}, {score(models, data):.1%}\n")


def device():
    sets = small_tables("Iris", "wine", "breast cancer", "two moons")
    places = [{}, {"shots": 1024}, {"shots": 1024, "noise": qn.noise.device_model(FakeFez())}]

    def scores(X, y, seed, options):
        data = train_test_split(X, y, test_size=40, stratify=y, random_state=seed)
        models = fitted(qn.QCNNClassifier, data, [seed], **options)
        return [score(models, data, **place) for place in places]

    def row(name, data):
        each = ([scores(*data, seed, options) for seed in SEEDS] for options in ({}, FORMER))
        new, old = map(partial(np.mean, axis=0), each)
        return [name, *(f"{now:.1%} ({then:.1%})" for now, then in zip(new, old, strict=True))]

    print_table(["", "exact", "1,024 shots", "and FakeFez"], (row(*each) for each in sets.items()))


def validation():
    if not MNIST.is_dir():
        return print("Skipped: the MNIST files are not in ../shared/mnist.\n")
    groups = {
        "16 tables, accuracy": validation_sets.tables_to_classify().values(),
        "22 harder tables, accuracy": validation_sets.harder_tables().values(),
        "6 tables, R²": validation_sets.tables_to_regress().values(),
    }
    groups |= {name: [data] for name, data in validation_sets.images_to_classify().items()}

    def mean(sets, options):
        return np.mean([score(fitted(kinds(data)[0], data, [0], **options), data) for data in sets])

    print_table(
        ["validation data", "QCNN", '`encoding="offset"`'],
        ([name, *(f"{mean(sets, o):.1%}" for o in ({}, FORMER))] for name, sets in groups.items()),
    )
    for name, data in validation_sets.states_to_regress().items():
        print(f"{name}, loss: {mean([data], {}):.4f}")


SECTIONS = (suite, curves, papers, papers_under_noise, digits, fit_time, device, validation)

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
