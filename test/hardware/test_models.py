"""The models on devices, through the public interface."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2, FakeMelbourneV2

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.transpiling.targets import check_supported

X = np.random.default_rng(0).uniform(size=(6, 3))
Y = np.array([0, 1] * 3)
SHOTS = 8000
SHOT_ERROR = 4.5 / np.sqrt(SHOTS)
BACKENDS = {"melbourne": FakeMelbourneV2(), "fez": FakeFez()}
SCATTERED = {"melbourne": (12, 0, 3), "fez": (23, 3, 5)}
MODELS = {
    "qmlp": lambda **more: qn.QMLPClassifier(num_layers=1, **more),
    "deep": lambda **more: qn.DeepQMLPClassifier(num_layers=1, reencode=False, **more),
    "qcnn": lambda **more: qn.QCNNClassifier(blocks="two_qubit", encoding="angle", **more),
    "su-qcnn": lambda **more: qn.QCNNClassifier(encoding="offset", **more),
}


@pytest.fixture(scope="module")
def noise_models():
    return {name: qn.noise.device_model(backend) for name, backend in BACKENDS.items()}


def features(model, rows):
    """What the head reads, which shots scatter by at most 1 / sqrt(shots)."""
    return model.network_.features(model.encode(rows), model.weights_)


@pytest.mark.parametrize("scattered", [False, True], ids=["chosen", "scattered"])
@pytest.mark.parametrize("device", BACKENDS)
@pytest.mark.parametrize("name", ["qmlp", "deep", "qcnn"])
def test_the_rehearsal_matches_the_device_run(noise_models, name, device, scattered):
    epochs = 20 if name == "qmlp" else 0  # trained values are large, so that noise shows in them
    model = MODELS[name](max_iter=epochs, init_range=(0, 3), random_state=0).fit(X, Y)
    options = qn.DeviceOptions(layout=SCATTERED[device] if scattered else None)
    run = model.using(backend=BACKENDS[device], shots=SHOTS, device_options=options)
    rehearsal = model.using(noise=noise_models[device], device_options=options)
    # The first block's shot noise reaches the second times pi.
    error = SHOT_ERROR * (2 if name == "deep" else 1)
    assert features(run, X[:3]) == pytest.approx(features(rehearsal, X[:3]), abs=error)
    if (device, name) == ("melbourne", "qmlp"):  # the noise is large enough to see
        assert features(run, X[:3]) != pytest.approx(features(model, X[:3]), abs=error)


def states_as_circuits():
    circuits = [QuantumCircuit(3) for _ in X]
    for circuit, row in zip(circuits, 3 * X, strict=True):
        circuit.ry(row[0], 0)
        circuit.cx(0, 2)
        circuit.rx(row[1], 1)
    return circuits


@pytest.mark.parametrize(
    ("settings", "rows", "block_noise"),
    [
        ({"blocks": "two_qubit"}, states_as_circuits(), "channel"),
        ({"blocks": "two_qubit"}, X, "gates"),
        ({"blocks": "two_qubit", "encoding": "angle", "pooling": "measured"}, X, "channel"),
        ({"blocks": "su"}, states_as_circuits(), "gates"),
        ({"blocks": "su"}, X, "gates"),
    ],
    ids=["circuits", "amplitudes", "measured pooling", "su circuits", "su amplitudes"],
)
def test_the_rehearsal_matches_for_every_kind_of_qcnn(settings, rows, block_noise):
    backend = FakeManilaV2()
    model = qn.QCNNClassifier(max_iter=0, readout="x", random_state=1, **settings).fit(rows, Y)
    run = model.using(backend=backend, shots=SHOTS)
    rehearsal = model.using(noise=qn.noise.device_model(backend), block_noise=block_noise)
    assert features(run, rows[:3]) == pytest.approx(features(rehearsal, rows[:3]), abs=SHOT_ERROR)


@pytest.mark.parametrize("layout", [None, (4, 0, 2)])
@pytest.mark.parametrize("name", MODELS)
def test_a_noiseless_device_gives_the_logical_model_whatever_the_layout(cloud, name, layout):
    model = MODELS[name](max_iter=0, init_range=(0, 3), random_state=0).fit(X, Y)
    options = qn.DeviceOptions(layout=layout)
    run = model.using(backend=cloud.backend(), shots=SHOTS, device_options=options)
    assert features(run, X) == pytest.approx(features(model, X), abs=2 * SHOT_ERROR)
    assert run.predict_proba(X).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("device", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_and_predicts_on_a_fake_device(noise_models, name, device):
    start = MODELS[name](max_iter=0, random_state=0).fit(X, Y)
    model = MODELS[name](backend=BACKENDS[device], gradient="spsa", max_iter=1, random_state=0)
    model.fit(X[:2], Y[:2])
    rehearsal = model.using(noise=noise_models[device], block_noise="gates")
    error = 4.5 / np.sqrt(1024) * (2 if name == "deep" else 1)
    assert features(model, X[:2]) == pytest.approx(features(rehearsal, X[:2]), abs=error)
    assert (model.weights_ != start.weights_).mean() > 0.9
    record = model.history_.attrs["device"]
    assert (record["backend"], record["simulated"], record["shots"]) == (
        f"fake_{device}",
        True,
        1024,
    )
    assert record["versions"]["qiskit-qcnn-noise"] == qn.__version__


@pytest.mark.parametrize("gradient", ["parameter_shift", "finite_difference"])
def test_a_deep_gradient_takes_a_round_a_block_and_points_the_right_way(cloud, gradient):
    weights = np.random.default_rng(0).uniform(0, 3, qn.DeepQMLP(3, 2, 1, 2).num_weights)
    options = qn.DeviceOptions(max_qpu_seconds=1e4)
    network = qn.DeepQMLP(
        3,
        2,
        1,
        2,
        backend=cloud.backend(),
        shots=100_000,
        seed=0,
        gradient=gradient,
        device_options=options,
    )
    measured, exact = (
        each.loss_and_gradient(3 * X[:1], [[5.0, -5.0]], weights)[1][:12]  # the circuits' weights
        for each in (network, qn.DeepQMLP(3, 2, 1, 2))
    )
    assert measured @ exact / np.linalg.norm(measured) / np.linalg.norm(exact) > 0.95
    assert len(cloud.jobs) == 2
    for job in cloud.jobs.values():
        for item in job.program.items:
            check_supported(item.circuit, FakeManilaV2().target)


def test_each_prediction_gets_fresh_shots_that_the_seed_repeats():
    def predictions():
        model = MODELS["qmlp"](max_iter=1, random_state=0).fit(X, Y).using(backend=AerSimulator())
        return model.predict_proba(X), model.predict_proba(X)

    first, second = predictions()
    assert not np.array_equal(first, second)
    assert np.array_equal(predictions(), (first, second))


def test_refitting_the_head_on_the_device_takes_one_job_and_lowers_the_loss(cloud):
    model = MODELS["qmlp"](max_iter=0, random_state=0).fit(X, Y).using(backend=cloud.backend())
    refitted = model.refit_head(X, Y)
    assert cloud.circuits == [len(X)]
    assert refitted.mean_loss(X, Y) < model.mean_loss(X, Y) - 0.1
