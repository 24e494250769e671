import copy
import json
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_ibm_runtime.fake_provider import (
    FakeFez,
    FakeKingston,
    FakeManilaV2,
    FakeMelbourneV2,
    FakeOslo,
    FakeSherbrooke,
)
from sklearn.base import clone

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.noise import calibration
from qiskit_qcnn_noise.noise.calibration import device_model
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.storage import fingerprint
from qiskit_qcnn_noise.storage.target_data import target_from_data, target_to_data


def density_matrix(circuit, model):
    circuit = circuit.copy()
    circuit.save_density_matrix()
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    return simulator.run(circuit).result().data()["density_matrix"].data


@pytest.mark.parametrize("backend", [FakeManilaV2(), FakeMelbourneV2()], ids=lambda b: b.name)
def test_scale_one_is_aers_model(backend):
    assert device_model(backend) == NoiseModel.from_backend(backend)
    assert device_model(backend, 2) != NoiseModel.from_backend(backend)


@pytest.mark.parametrize(
    ("backend", "scale"),
    [
        *((FakeOslo, scale) for scale in (0, 0.01, 1, 8, 1000)),
        (FakeKingston, 1),
        (FakeSherbrooke, 3),
        (lambda: GenericBackendV2(3, seed=0), 1),
    ],
)
def test_the_channels_from_the_calibration_are_those_of_aers_errors(backend, scale):
    data = target_to_data(backend().target)
    for entry in data["operations"]:
        entry["sites"] = [site for site in entry["sites"] if max(site[0]) < 10]
    model = calibration.DeviceNoiseModel(target_from_data(data), scale)
    aers = calibration.aer_model(data, scale)
    assert model.noise_instructions == aers.noise_instructions
    assert model.basis_gates == aers.basis_gates
    ours, theirs = ErrorTable([model]), ErrorTable([aers])
    for entry in data["operations"]:
        name = "readout" if entry["name"] == "measure" else entry["name"]
        for site in (tuple(site[0]) for site in entry["sites"] if name != "delay"):
            found, expected = ours.find(name, site), theirs.find(name, site)
            assert (found is None) == (expected is None)
            assert found is None or found.matrix == pytest.approx(expected.matrix, abs=1e-12)


def test_aers_errors_are_not_built_to_fit_copy_show_or_save(monkeypatch, tmp_path):
    monkeypatch.setattr(calibration, "aer_model", None)
    X = np.random.default_rng(0).uniform(size=(4, 2))
    model = qn.QMLPRegressor(noise=device_model(FakeFez()), max_iter=1).fit(X, X[:, 0])
    qn.save(model, tmp_path / "model.qnn")
    twins = [qn.load(tmp_path / "model.qnn"), pickle.loads(pickle.dumps(model)), clone(model)]
    assert {fingerprint(each.noise) for each in twins} == {fingerprint(model.noise)}
    assert "DeviceNoiseModel" in repr(model)


def test_an_edit_reaches_the_simulator_and_the_fingerprint_but_no_copy():
    model = device_model(FakeManilaV2())
    before = fingerprint(model)
    assert not model.is_ideal()  # which builds Aer's errors
    twin = copy.deepcopy(model)
    assert fingerprint(model) == before != fingerprint(device_model(FakeManilaV2(), idle=False))
    model.add_quantum_error(depolarizing_error(0.5, 1), "rz", [0])
    assert ErrorTable([model]).find("rz", (0,)).matrix[3, 3] == pytest.approx(0.5)
    assert ErrorTable([model]).schedules
    assert fingerprint(model) != before == fingerprint(twin)
    assert twin == NoiseModel.from_backend(FakeManilaV2())


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_gates_relaxation_and_readout_all_scale(scale):
    backend = FakeManilaV2()
    target, model = backend.target, device_model(backend, scale)

    gate = QuantumCircuit(2)
    gate.cx(0, 1)
    reference = QuantumCircuit(4)  # half of two Bell pairs goes through the gate
    for qubit in range(2):
        reference.h(qubit + 2)
        reference.cy(qubit + 2, qubit)
    reference.compose(gate, [0, 1], inplace=True)
    overlap = np.vdot(density_matrix(reference, None), density_matrix(reference, model)).real
    assert 1 - (4 * overlap + 1) / 5 == pytest.approx(scale * target["cx"][0, 1].error)

    wait = QuantumCircuit(1)
    wait.ry(np.pi, 0)
    wait.delay(20, 0, unit="us")
    excited = density_matrix(wait, model)[1, 1].real
    assert excited == pytest.approx(np.exp(-scale * 20e-6 / target.qubit_properties[0].t1))

    readout = next(error for error in model.to_dict()["errors"] if error["type"] == "roerror")
    assert readout["probabilities"][0][1] == pytest.approx(scale * target["measure"][0,].error)


def test_scale_zero_is_clean_and_a_huge_scale_leaves_no_signal():
    assert device_model(FakeManilaV2(), 0).is_ideal()
    errors = device_model(FakeManilaV2(), 1000).to_dict()["errors"]
    readouts = [error["probabilities"] for error in errors if error["type"] == "roerror"]
    assert np.array(readouts) == pytest.approx(np.full((5, 2, 2), 0.5))


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda m: clone(m, safe=False), lambda m: pickle.loads(pickle.dumps(m))],
    ids=["deepcopy", "clone", "pickle"],
)
def test_copies_keep_the_errors_and_the_unscaled_target(duplicate):
    backend = FakeManilaV2()
    model = device_model(backend, 2)
    twin = duplicate(model)
    assert twin == model
    assert target_to_data(twin.target) == target_to_data(backend.target)


def test_the_backend_is_neither_kept_nor_changed():
    backend = FakeManilaV2()
    before = target_to_data(backend.target)
    assert b"qiskit_ibm_runtime" not in pickle.dumps(device_model(backend, 5))
    assert target_to_data(backend.target) == before


def test_a_target_comes_back_from_json():
    target = FakeKingston().target
    rebuilt = target_from_data(json.loads(json.dumps(target_to_data(target))))
    assert set(rebuilt) == set(target) >= {"measure_2", "if_else"}
    assert set(rebuilt.build_coupling_map()) == set(target.build_coupling_map())
    assert (rebuilt.dt, rebuilt.qubit_properties[7].t2) == (
        target.dt,
        target.qubit_properties[7].t2,
    )
    for site, gate in target["cz"].items():
        assert (rebuilt["cz"][site].error, rebuilt["cz"][site].duration) == (
            gate.error,
            gate.duration,
        )


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="scale"):
        device_model(FakeManilaV2(), -1)
    with pytest.raises(ValueError, match="idle must be"):
        device_model(FakeManilaV2(), idle="no")
    with pytest.raises(TypeError, match="takes a backend"):
        device_model("fake_manila")
    with pytest.raises(ValueError, match="no calibration"):
        device_model(AerSimulator())
