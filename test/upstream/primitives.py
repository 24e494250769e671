"""What a tutorial runs on: upstream's primitives, Aer's, or ours."""

from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
from qiskit import transpile
from qiskit.circuit.library import StatePreparation, UnitaryGate
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator, noise as aer
from qiskit_aer.primitives import EstimatorV2, SamplerV2
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.kernels import FidelityQuantumKernel, TrainableFidelityQuantumKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.primitives import QMLEstimator, QMLSampler
from qiskit_machine_learning.state_fidelities import ComputeUncompute

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.primitives.finished_job import FinishedJob

ONE_QUBIT = ["h", "x", "p", "rx", "ry", "rz", "u"]
MISREAD = np.array([[0.98, 0.02], [0.04, 0.96]])


def noise_model(readout):
    """It names few gates, since Aer converts the whole model for each job."""
    model = aer.NoiseModel([*ONE_QUBIT, "cx"])
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.001, 1), ONE_QUBIT)
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.01, 2), "cx")
    if readout:  # which Aer's estimator would leave out
        model.add_all_qubit_readout_error(MISREAD)
    return model


@dataclass
class Primitives:
    """The objects to swap, and the upstream classes that take them."""

    estimator: object
    sampler: object
    estimator_gradient: object = None
    sampler_gradient: object = None

    def estimator_network(self, circuit, inputs, weights, **options):
        roles = {"circuit": circuit, "input_params": inputs, "weight_params": weights}
        return EstimatorQNN(
            estimator=self.estimator, gradient=self.estimator_gradient, **roles, **options
        )

    def sampler_network(self, circuit, inputs, weights, **options):
        roles = {"circuit": circuit, "input_params": inputs, "weight_params": weights}
        return SamplerQNN(sampler=self.sampler, gradient=self.sampler_gradient, **roles, **options)

    def kernel(self, feature_map, weights=None):
        given = {"feature_map": feature_map, "fidelity": ComputeUncompute(self.sampler)}
        if weights is None:
            return FidelityQuantumKernel(**given)
        return TrainableFidelityQuantumKernel(training_parameters=weights, **given)

    def layer(self, network, weights):
        return TorchConnector(network, weights)


def stock():
    return Primitives(QMLEstimator(), QMLSampler())


def ours(noisy=False, **sampler_options):
    estimator = qn.ExactEstimator(noise_model(False) if noisy else None)
    sampler = qn.ExactSampler(noise_model(True) if noisy else None, **sampler_options)
    gradients = qn.AdjointGradient(estimator), qn.AdjointSamplerGradient(sampler)
    return Primitives(estimator, sampler, *gradients)


class OurClasses:
    """Our networks, kernel and layer in place of upstream's."""

    def __init__(self, noisy=False):
        self.gates, self.both = (noise_model(each) if noisy else None for each in (False, True))

    def estimator_network(self, circuit, inputs, weights, **options):
        parity = ["Z" * circuit.num_qubits]
        return qn.CircuitNetwork(circuit, inputs, weights, parity, noise=self.gates, **options)

    def sampler_network(self, circuit, inputs, weights, **options):
        return qn.SamplerNetwork(circuit, inputs, weights, noise=self.both, **options)

    def kernel(self, feature_map, weights=None):
        return qn.FidelityKernel(feature_map, weights, noise=self.both)

    def layer(self, network, weights):
        return qn.torch.QuantumLayer(network, weights)


def on_aer(noisy=True, shots=None):
    """Density matrices. Without shots the answers are exact, and so a reference."""
    options = {"method": "density_matrix", "max_parallel_experiments": 0}
    gates, both = (options | {"noise_model": noise_model(each)} for each in (False, True))
    estimator = AerEstimator(options={"backend_options": gates if noisy else options})
    if shots:
        return Primitives(
            estimator, AerSampler(default_shots=shots, options={"backend_options": both})
        )
    return Primitives(estimator, AerChances(noisy))


def in_aers_gates(circuit):
    basis = [*ONE_QUBIT, "cx"]
    if {*circuit.count_ops()} <= {*basis, "measure", "barrier"}:
        return circuit
    return transpile(circuit, basis_gates=basis, optimization_level=0, qubits_initially_zero=False)


def loads_amplitudes(pub):
    return "ParameterizedInitialize" in pub.circuit.count_ops()


def bound_for_aer(pub):
    """A circuit for each row. Amplitudes are loaded without error, as ``initialize`` is."""
    if not loads_amplitudes(pub):
        return list(pub.parameter_values.bind_all(in_aers_gates(pub.circuit)).flat)
    circuits = []
    for circuit in pub.parameter_values.bind_all(pub.circuit).flat:
        loading = circuit.data.pop(0)
        state = StatePreparation(list(map(float, loading.params)), normalize=True)
        front = UnitaryGate(Operator(state))
        circuits.append(in_aers_gates(circuit).compose(front, loading.qubits, front=True))
    return circuits


class AerEstimator(EstimatorV2):
    """It adds no scatter for the precision that ``EstimatorQNN`` asks for."""

    def run(self, pubs, *, precision=None):
        return super().run([(in_aers_gates(circuit), *rest) for circuit, *rest in pubs])


class AerSampler(SamplerV2):
    """It compiles what Aer cannot run."""

    def run(self, pubs, *, shots=None):
        pubs = [SamplerPub.coerce(pub) for pub in pubs]
        if loads_amplitudes(pubs[0]):
            (pub,) = pubs
            rows = [each.data.c.array for each in super().run(bound_for_aer(pub)).result()]
            bits = BitArray(np.array(rows), pub.circuit.num_clbits)
            return FinishedJob([SamplerPubResult(DataBin(c=bits, shape=bits.shape))])
        circuits = {id(pub.circuit): pub.circuit for pub in pubs}
        compiled = {key: in_aers_gates(circuit) for key, circuit in circuits.items()}
        return super().run([(compiled[id(pub.circuit)], pub.parameter_values) for pub in pubs])


class AerChances(BaseSamplerV2):
    """A sampler of exact chances, from Aer's density matrix and the readout's matrix."""

    def __init__(self, noisy):
        self.noisy = noisy

    def run(self, pubs, *, shots=None):
        groups = [bound_for_aer(SamplerPub.coerce(pub)) for pub in pubs]
        model = noise_model(False) if self.noisy else None
        simulator = AerSimulator(method="density_matrix", noise_model=model)
        job = simulator.run([saving_chances(each) for group in groups for each in group], shots=1)
        rows = (self._as_read(each.data.probabilities) for each in job.result().results)
        return FinishedJob([Chances(list(islice(rows, len(group)))) for group in groups])

    def _as_read(self, chances):
        bits = len(chances).bit_length() - 1
        chances = chances @ reduce(np.kron, [MISREAD if self.noisy else np.eye(2)] * bits)
        return {f"{outcome:0{bits}b}": chance for outcome, chance in enumerate(chances)}


def saving_chances(circuit):
    read = {item.clbits[0]: item.qubits[0] for item in circuit.data if item.name == "measure"}
    body = circuit.remove_final_measurements(inplace=False)
    body.save_probabilities([read[clbit] for clbit in circuit.clbits])
    return body


class Chances:
    """A pub's result, its data and its one register, in whichever way upstream asks for counts."""

    def __init__(self, rows):
        self.rows, self.data, self.meas = rows, self, self

    def join_data(self):
        return self

    def get_counts(self, loc=0):
        return self.rows[loc]
