"""Accuracy, speed and memory on fake devices.

Run it on an idle machine: ``python -m test.benchmarks.device [memory] [overhead] [gradient]
[mitigation] [allowance] [wide] [mnist]``. The last needs ``../shared/mnist``.
"""

import resource
import sys
import time
from unittest import mock

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import EstimatorV2
from qiskit_ibm_runtime import Sampler
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeMelbourneV2, FakeMiami
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.model_selection import train_test_split

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.hardware.services.local import LocalSimulator
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device
from test.benchmarks.timing import MNIST

IRIS = load_iris(return_X_y=True)
MODELS = {
    "QMLP": lambda: qn.QMLPClassifier(mix_features=False, random_state=0),
    "DeepQMLP": lambda: qn.DeepQMLPClassifier(mix_features=False, num_blocks=2, random_state=0),
    "QCNN": lambda: qn.QCNNClassifier(blocks="two_qubit", encoding="angle", random_state=0),
}


def memory():
    X, y = IRIS
    for backend in (FakeMelbourneV2(), FakeFez()):
        for make in MODELS.values():
            model = make().set_params(backend=backend, gradient="finite_difference", max_iter=2)
            model.fit(X[::5], y[::5]).predict(X)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Two steps on 30 rows and a prediction of 150, all models: {peak:.2f} GB at the peak")


def overhead():
    """Ours is all but Runtime's jobs, and what we do inside them to choose the noise."""
    X, y = IRIS
    spent = {}

    def timed(name, function):
        def wrapper(*arguments, **keywords):
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            if name == "jobs":
                result.wait_for_final_state()
            spent[name] += time.perf_counter() - start
            return result

        return wrapper

    for backend in (FakeMelbourneV2(), FakeFez()):
        for name, make in MODELS.items():
            model = make().fit(X, y)
            model.using(backend=backend).predict(X[:1])  # imports
            runs = []
            for _ in range(5):
                spent.update(jobs=0.0, noise=0.0)
                start = time.perf_counter()
                on_device = model.using(backend=backend)
                transpiling = time.perf_counter() - start
                with (
                    mock.patch.object(Sampler, "run", timed("jobs", Sampler.run)),
                    mock.patch.object(
                        LocalSimulator, "_simulator", timed("noise", LocalSimulator._simulator)
                    ),
                ):
                    start = time.perf_counter()
                    on_device.predict(X)
                    total = time.perf_counter() - start
                runs.append((transpiling, total, 1 - spent["jobs"] / total, spent["noise"] / total))
            transpiling, total, ours, noise = np.median(runs, axis=0)
            print(
                f"{name} on {backend.name}, 150 rows: {total:.2f} s, {ours:.0%} of it outside "
                f"Runtime's jobs and {noise:.0%} building Aer's noise model, after "
                f"{transpiling:.2f} s for `using`"
            )


def gradient():
    """Aer gets every shift of every row in one pub, the fastest way that it offers."""
    backend, rng = FakeMelbourneV2(), np.random.default_rng(0)
    network = qn.QMLP(4, 3, 4, noise=qn.noise.device_model(backend, idle=False))
    X, y = rng.uniform(0, np.pi, (30, 4)), rng.normal(size=(30, 3))
    weights = rng.uniform(0, 2 * np.pi, network.num_weights)
    _, ours = network.loss_and_gradient(X, y, weights)
    others = rng.uniform(0, 2 * np.pi, (200, network.num_weights))
    start = time.perf_counter()
    for other in others:
        network.loss_and_gradient(X, y, other)
    our_seconds = (time.perf_counter() - start) / len(others)

    task = network.chain.stages[0].task
    circuit, _, final = transpile_for_device(task, backend.target)
    options = {"method": "density_matrix", "noise_model": NoiseModel.from_backend(backend)}
    estimator = EstimatorV2(options={"backend_options": options})
    observables = [
        SparsePauliOp.from_sparse_list([("Z", [q], 1)], backend.num_qubits) for q in final
    ]
    readout = [1 - 2 * backend.target["measure"][qubit,].error for qubit in final]
    near, far = (np.sqrt(2) + 1) / (4 * np.sqrt(2)), (np.sqrt(2) - 1) / (4 * np.sqrt(2))
    crz, ry = [(np.pi / 2, near), (3 * np.pi / 2, -far)], [(np.pi / 2, 0.5)]
    terms = [
        (index, sign * shift, sign * factor)
        for index in range(32)
        for shift, factor in (crz if index % 8 < 4 else ry)
        for sign in (1, -1)
    ]
    sets = [weights[:32], *(weights[:32] + shift * np.eye(32)[i] for i, shift, _ in terms)]
    values = np.array([[[[*row, *each]] for row in X] for each in sets])
    start = time.perf_counter()
    pub = (circuit, observables, {task.inputs + task.weights: values})
    centre, *shifted = estimator.run([pub]).result()[0].data.evs * readout
    aer_seconds = time.perf_counter() - start

    head = weights[32:].reshape(4, 3)
    by_features = 2 * (centre @ head - y) @ head.T / len(X)
    theirs = np.zeros(32)
    for (index, _, factor), outputs in zip(terms, shifted, strict=True):
        theirs[index] += factor * np.vdot(by_features, outputs)
    print(
        f"One gradient under FakeMelbourneV2's noise: {1e3 * our_seconds:.2f} ms against "
        f"{aer_seconds:.1f} s for {values[..., 0].size:,} shifted circuits on Aer, "
        f"{aer_seconds / our_seconds:,.0f}x; they differ by {np.abs(ours[:32] - theirs).max():.0e}"
    )
    assert np.allclose(ours[:32], theirs, atol=1e-8)


def mitigation():
    """Iris, trained on the even rows and scored on the odd ones."""
    backend, (X, y) = FakeMelbourneV2(), IRIS
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    clean = MODELS["QMLP"]().fit(*train)
    rehearsed = MODELS["QMLP"]().set_params(noise=qn.noise.device_model(backend)).fit(*train)
    options = qn.DeviceOptions(mitigate_readout=True)
    for name, model in {
        "exact simulator": clean,
        "on the device": clean.using(backend=backend),
        "readout mitigated": clean.using(backend=backend, device_options=options),
        "head refitted on the device": clean.using(backend=backend).refit_head(*train),
        "trained under device_model": rehearsed.using(backend=backend),
    }.items():
        print(f"{name}: test loss {model.mean_loss(*test):.3f}, accuracy {model.score(*test):.1%}")


def allowance():
    """The price of what an Open-plan user may want, on a usual device and on a slow one."""
    X, X_test, y, _ = train_test_split(*IRIS, random_state=0)
    model = MODELS["QMLP"]().fit(X, y)
    tuning = {"warm_start": True, "gradient": "spsa", "optimizer": qn.Adam(0.005), "max_iter": 1}
    for backend in (FakeFez(), FakeMiami()):
        for name, shots, settings, data in [
            ("predict 38 rows", 1024, {}, [X_test]),
            ("predict 38 rows", 128, {}, [X_test]),
            ("refit the head on 112 rows", 1024, {}, [X]),
            ("an SPSA epoch on 112 rows", 128, tuning, [X, y]),
            ("a default epoch on 112 rows", 1024, {"max_iter": 1}, [X, y]),
        ]:
            there = model.using(backend=backend, shots=shots).set_params(**settings)
            seconds = qn.estimate_cost(there, *data).qpu_seconds
            print(f"{backend.name}, {name}, {shots} shots: {seconds:,.1f} s")


def wide():
    """One qubit a feature, trained on the exact simulator."""
    backend = FakeFez()
    for load in (load_breast_cancer, load_digits):
        X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
        model = MODELS["QMLP"]().fit(X, y)
        start = time.perf_counter()
        score = model.using(backend=backend).score(X_test, y_test)
        print(
            f"{X.shape[1]} qubits, {len(X_test)} rows: {model.score(X_test, y_test):.1%} exact, "
            f"{score:.1%} on {backend.name} in {time.perf_counter() - start:.1f} s"
        )


def mnist():
    """0 against 1 at 3 x 3 pixels, one qubit a pixel."""
    if not MNIST.is_dir():
        print("Skipped: the MNIST files are not in ../shared/mnist")
        return
    backend = FakeFez()
    X, X_test, y, y_test = qn.datasets.load_mnist(MNIST, (0, 1), test_size=500, image_size=3)
    model = MODELS["QCNN"]().fit(X, y)
    on_device = model.using(backend=backend)
    print(qn.estimate_cost(on_device, X_test))
    print(f"exact simulator: {model.score(X_test, y_test):.1%}")
    print(f"on {backend.name}: {on_device.score(X_test, y_test):.1%}")
    images = qn.datasets.load_mnist(MNIST, (0, 1), test_size=500)[1]
    paper = qn.QCNNClassifier(blocks="su", encoding="amplitude", readout="x", backend=backend)
    print(f"SU(N) blocks on 16 x 16 amplitudes: {qn.estimate_cost(paper, images)}")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (memory, overhead, gradient, mitigation, allowance, wide, mnist)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
