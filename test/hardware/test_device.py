import copy
import pickle

import numpy as np
import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, Statevector, random_statevector
from qiskit_aer import AerError, AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error
from qiskit_ibm_runtime import Batch, Session
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2, FakeMelbourneV2

from qiskit_qcnn_noise import DeviceOptions, TooLargeError, noise
from qiskit_qcnn_noise.ansatzes.qcnn import qcnn_circuit
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.simulator.costs import MEMORY_VARIABLE
from qiskit_qcnn_noise.transpiling.compiler import transpile_for_device
from qiskit_qcnn_noise.transpiling.targets import check_supported
from test import references as ref
from test.references import request

SHOTS = 4000
SHOT_ERROR = 4.5 / np.sqrt(SHOTS)
Z_EACH = (((0, "Z"),), ((1, "Z"),), ((2, "Z"),))
MIXED = (((2, "Z"),), ((0, "X"),), ((0, "Z"), (2, "Z")), (), ((0, "X"), (1, "Y")))
ROWS = np.array([[0.3, 1.4, 2.7], [2.5, 0.2, 1.0]])
WEIGHTS = np.array([[0.4, 1.1], [2.0, -0.7]])
FEZ = FakeFez()


def triangle(paulis=Z_EACH):
    """Its inputs sort after its weights, and no line of qubits has its couplings."""
    x, w = ParameterVector("x", 3), ParameterVector("a", 2)
    circuit = QuantumCircuit(3)
    for qubit in range(3):
        circuit.ry(x[qubit], qubit)
    for qubit in range(3):
        circuit.crz(w[0] * (qubit + 1), qubit, (qubit + 1) % 3)
    circuit.rx(w[1].sin() * x[0], 1)
    circuit.ry(w[1], 0)
    return Task(circuit, tuple(x), tuple(w), paulis)


def logical(task, rows, weights):
    def values(row, weight_set):
        numbers = weight_set if task.takes_states else [*row, *weight_set]
        bindings = dict(zip(task.inputs + task.weights, numbers, strict=True))
        start = Statevector(row if task.takes_states else QuantumCircuit(task.circuit.num_qubits))
        state = start.evolve(task.circuit.assign_parameters(bindings))
        return [
            state.expectation_value(
                Pauli("".join(letter for _, letter in pauli[::-1])), [qubit for qubit, _ in pauli]
            ).real
            if pauli
            else 1
            for pauli in task.paulis
        ]

    return np.array([[values(row, weight_set) for row in rows] for weight_set in weights])


def run(backend, task=None, rows=ROWS, weights=WEIGHTS, seed=0, **options):
    device = Device(backend, SHOTS, DeviceOptions(**options), np.random.default_rng(seed))
    return device.runner(task or triangle()).run([request(rows, weights)])[0]


@pytest.mark.parametrize("layout", [None, (4, 0, 2)])
def test_values_match_the_logical_circuit_after_routing(cloud, layout):
    task = triangle(MIXED)
    values = run(cloud.backend(), task, layout=layout)
    assert values == pytest.approx(logical(task, ROWS, WEIGHTS), abs=SHOT_ERROR)


def test_controlled_rotations_keep_their_angles_on_a_plain_simulator():
    task = triangle(MIXED)
    assert run(AerSimulator(), task) == pytest.approx(logical(task, ROWS, WEIGHTS), abs=SHOT_ERROR)


@pytest.mark.filterwarnings("ignore:.*has no QubitProperties")
def test_a_backend_without_a_calibration_is_noiseless():
    values = run(GenericBackendV2(4, noise_info=False, seed=0))
    assert values == pytest.approx(logical(triangle(), ROWS, WEIGHTS), abs=SHOT_ERROR)


def test_a_round_is_one_job_with_one_swept_circuit_for_each_group(cloud):
    task = triangle(MIXED)
    requests = [request(ROWS, WEIGHTS), request(ROWS[:0], WEIGHTS), request(ROWS[1:], WEIGHTS[:1])]
    answers = Device(cloud.backend(), SHOTS).runner(task).run(requests)
    assert [answer.shape for answer in answers] == [(2, 2, 5), (2, 0, 5), (1, 1, 5)]
    assert answers[2] == pytest.approx(logical(task, ROWS[1:], WEIGHTS[:1]), abs=SHOT_ERROR)
    [job] = cloud.jobs.values()
    assert [item.size() for item in job.program.items] == [5, 5]
    assert [item.circuit.count_ops()["measure"] for item in job.program.items] == [3, 2]
    for item in job.program.items:
        check_supported(item.circuit, FakeManilaV2().target)


@pytest.mark.parametrize("mitigate", [False, True])
def test_oversized_rounds_are_split_in_order(cloud, mitigate):
    task = triangle(MIXED)
    limit = (3 + 2 * mitigate) * SHOTS  # the two groups of a point can fall in different jobs
    values = run(cloud.backend(), task, max_executions=limit, mitigate_readout=mitigate)
    assert cloud.circuits == [size + 2 * mitigate for size in (3, 3, 2)]
    assert values == pytest.approx(logical(task, ROWS, WEIGHTS), abs=SHOT_ERROR)


def test_a_long_sweep_is_simulated_in_parts_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr("qiskit_qcnn_noise.hardware.services.local._SHOTS_PER_PUB", 3 * SHOTS)
    task = triangle(MIXED)
    values = run(AerSimulator(), task, mitigate_readout=True)
    assert values == pytest.approx(logical(task, ROWS, WEIGHTS), abs=SHOT_ERROR)


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
@pytest.mark.parametrize("kind", ["amplitudes", "circuits"])
def test_input_states_and_unitary_blocks(cloud, blocks, kind):
    qcnn = qcnn_circuit(3, 2, blocks)
    task = Task(qcnn.circuit, (), qcnn.weights, MIXED, takes_states=True)
    weights = np.random.default_rng(0).uniform(0, 3, (2, len(qcnn.weights)))
    rows = np.array([random_statevector(8, seed).data for seed in (0, 1, 0)])
    if kind == "circuits":
        rows = np.fromiter((random_circuit(3, 3, seed=seed) for seed in range(3)), object)
    values = run(cloud.backend(), task, rows, weights, layout=(3, 0, 1))
    assert values == pytest.approx(logical(task, rows, weights), abs=SHOT_ERROR)


@pytest.mark.parametrize("blocks", ["su", "two_qubit"])
def test_measured_pooling_gives_the_controlled_forms_values(cloud, blocks):
    forms = [qcnn_circuit(4, 2, blocks, pooling) for pooling in ("measured", "controlled")]
    measured, controlled = (Task(q.circuit, (), q.weights, (((3, "X"),),)) for q in forms)
    rows = np.empty((1, 0))
    weights = np.random.default_rng(1).uniform(0, 3, (2, len(measured.weights)))
    values = run(cloud.backend(), measured, rows, weights)
    assert values == pytest.approx(logical(controlled, rows, weights), abs=SHOT_ERROR)


def test_a_fake_backend_has_the_noise_of_aers_whole_device_model():
    backend, task, layout = FakeMelbourneV2(), triangle(), (12, 0, 3)
    transpiled = transpile_for_device(task, backend.target, layout)
    bindings = dict(zip(task.inputs + task.weights, [*ROWS[0], *WEIGHTS[0]], strict=True))
    circuit = ref.padded(transpiled.circuit.assign_parameters(bindings), backend.target)
    circuit.save_probabilities(transpiled.final)
    simulator = AerSimulator(method="density_matrix", noise_model=NoiseModel.from_backend(backend))
    probabilities = simulator.run(circuit).result().data()["probabilities"]
    exact = probabilities @ (1 - 2 * (np.arange(8)[:, None] >> np.arange(3) & 1))
    wanted = exact * [1 - 2 * backend.target["measure"][qubit,].error for qubit in transpiled.final]

    values = run(backend, task, ROWS[:1], WEIGHTS[:1], layout=layout)[0, 0]
    assert values == pytest.approx(wanted, abs=SHOT_ERROR)
    assert values != pytest.approx(logical(task, ROWS, WEIGHTS)[0, 0], abs=SHOT_ERROR)


def test_a_simulators_noise_on_cx_reaches_other_gates():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(1, 2), "cx")
    assert run(AerSimulator(noise_model=model)) == pytest.approx(
        np.zeros((2, 2, 3)), abs=SHOT_ERROR
    )


def test_mitigation_undoes_lopsided_readout_errors():
    task, backend = triangle(MIXED), AerSimulator(noise_model=noise.readout_model(0.03, 0.2))
    wanted = logical(task, ROWS, WEIGHTS)
    assert np.abs(run(backend, task) - wanted).max() > 0.25
    assert run(backend, task, mitigate_readout=True) == pytest.approx(wanted, abs=1.5 * SHOT_ERROR)


def test_mitigation_refuses_a_readout_without_signal():
    with pytest.raises(ValueError, match="did not tell 0 from 1"):
        run(AerSimulator(noise_model=noise.readout_model(0, 1)), mitigate_readout=True)


@pytest.mark.parametrize("takes_states", [False, True], ids=["one pub", "many pubs"])
def test_equal_circuits_get_independent_shots_that_the_seed_repeats(takes_states):
    circuit, angle = QuantumCircuit(1), ParameterVector("x", 1 - takes_states)
    circuit.ry(np.pi / 2 + sum(angle), 0)
    task = Task(circuit, tuple(angle), (), Z_EACH[:1], takes_states)
    rows = np.tile([1.0, 0.0] if takes_states else [0.0], (100, 1))
    runner = Device(AerSimulator(), SHOTS, rng=np.random.default_rng(0)).runner(task)
    first, second = (runner.run([request(rows, np.empty((1, 0)))])[0].ravel() for _ in range(2))
    assert first.std() == pytest.approx(1 / np.sqrt(SHOTS), rel=0.25)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.35
    assert np.array_equal(run(AerSimulator(), task, rows, np.empty((1, 0))).ravel(), first)


def test_a_failed_simulation_is_an_error_and_not_all_zeros():
    circuit, model = QuantumCircuit(1), NoiseModel()
    circuit.x(0)
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.1), "x")
    simulator = AerSimulator(method="stabilizer", noise_model=model)  # it cannot damp
    with pytest.raises(AerError, match="simulation of the device failed"):
        run(simulator, Task(circuit, (), (), Z_EACH[:1]), np.empty((1, 0)), np.empty((1, 0)))


@pytest.mark.parametrize(("ours", "aers"), [(2**-7, None), (4, 8)])
def test_aer_keeps_to_the_lower_of_two_memory_limits(ours, aers, monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, str(ours))

    def z_values(qubits):
        circuit = QuantumCircuit(qubits)
        circuit.ry(0.3, range(qubits))
        task = Task(circuit, (), (), tuple(((qubit, "Z"),) for qubit in range(qubits)))
        return run(AerSimulator(max_memory_mb=aers), task, np.empty((1, 0)), np.empty((1, 0)))

    assert z_values(18) == pytest.approx(np.cos(0.3), abs=SHOT_ERROR)  # 4 MB
    with pytest.raises(TooLargeError, match=r"0\.00781 GB.*20 qubits"):
        z_values(20)


@pytest.mark.parametrize("mode", [Session, Batch])
def test_a_users_reservation_is_used_and_left_open(cloud, mode):
    reservation = mode(cloud.backend())
    run(reservation)
    assert [job.session for job in cloud.jobs.values()] == [reservation.session_id]
    assert cloud.sessions[reservation.session_id].closed == np.inf
    assert np.array_equal(run(mode(FakeManilaV2())), run(FakeManilaV2()))


@pytest.mark.parametrize(
    "twirling",
    [{}, {"num_randomizations": 7}, {"num_randomizations": 3, "shots_per_randomization": 2000}],
)
def test_runtimes_options_pass_through_and_their_shots_are_counted(cloud, twirling):
    settings = {
        "default_shots": 4001,
        "twirling": {"enable_gates": True, "enable_measure": True, **twirling},
        "environment": {"job_tags": ["mine"]},
        "max_execution_time": 77,
    }
    device = Device(cloud.backend(), options=DeviceOptions(sampler_options=settings))
    [values] = device.runner(triangle()).run([request(ROWS, WEIGHTS)])
    assert values == pytest.approx(logical(triangle(), ROWS, WEIGHTS), abs=SHOT_ERROR)
    [job] = cloud.jobs.values()
    assert (device.shots, job.tags[0], job.max_execution_time) == (4001, "mine", 77)
    assert device.last_call["usage"]["shots"] == cloud.shots > 4 * 4001
    assert settings["environment"] == {"job_tags": ["mine"]}


def test_dynamical_decoupling_runs_on_a_fake_device():
    values = run(FakeManilaV2(), sampler_options={"dynamical_decoupling": {"enable": True}})
    plain = run(FakeManilaV2())
    assert values == pytest.approx(plain, abs=0.15)
    assert not np.array_equal(values, plain)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda runner: pickle.loads(pickle.dumps(runner))]
)
def test_a_copy_goes_on_like_the_original(duplicate):
    qcnn = qcnn_circuit(3, 2)
    task = Task(qcnn.circuit, (), qcnn.weights, Z_EACH, takes_states=True)
    runner = Device(FakeManilaV2(), rng=np.random.default_rng(0)).runner(task)
    runner.run([request(np.eye(8)[:1], np.ones((1, len(task.weights))))])
    with runner.device.call((None, ("copied in mid-call",)), 0):
        twin = duplicate(runner)
    requests = [request(np.eye(8)[3:4], np.full((1, len(task.weights)), 0.3))]
    assert np.array_equal(twin.run(requests), runner.run(requests))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("ibm_fez",), {}, TypeError, "backend must be"),
        ((BasicSimulator(),), {}, ValueError, "which qubits"),
        ((FEZ, 0), {}, ValueError, "shots"),
        ((FEZ, 10**7 + 1), {}, ValueError, "no room"),
        ((FEZ,), {"sampler_options": {"twirl": True}}, ValueError, "twirl"),
        ((FEZ,), {"sampler_options": {"simulator": {"seed_simulator": 1}}}, ValueError, "seed"),
        ((FEZ,), {"sampler_options": {"execution": {"meas_type": "kerneled"}}}, ValueError, "bits"),
        ((Session(FEZ),), {"reservation": "batch"}, ValueError, "not both"),
        ((FEZ,), {"reservation": "dedicated"}, ValueError, "reservation"),
        ((FEZ,), {"max_qpu_seconds": np.nan}, ValueError, "max_qpu_seconds"),
        ((FEZ,), {"max_executions": 10**8}, ValueError, "max_executions"),
        ((FEZ,), {"layout": [0, -1]}, ValueError, "layout"),
        ((FEZ,), {"timeout": 0}, ValueError, "timeout"),
    ],
)
def test_bad_settings_fail_at_once(arguments, options, error, message):
    with pytest.raises(error, match=message):
        Device(*arguments, options=DeviceOptions(**options))
