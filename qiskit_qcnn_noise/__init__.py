"""Train quantum neural networks under noise with Qiskit."""

from qiskit_qcnn_noise.utils.version import VERSION
lazy from qiskit_qcnn_noise import datasets, gradients, noise, studies, torch as torch
lazy from qiskit_qcnn_noise.ansatzes.qcnn_parts import qcnn_part
lazy from qiskit_qcnn_noise.circuits.special_unitary import SpecialUnitaryGate
lazy from qiskit_qcnn_noise.fidelity.kernel import FidelityKernel
lazy from qiskit_qcnn_noise.gradients.estimator_gradients import (
    AdjointGradient,
    FiniteDifferenceGradient,
)
lazy from qiskit_qcnn_noise.gradients.sampler_gradient import AdjointSamplerGradient
lazy from qiskit_qcnn_noise.hardware.budget import QPUCapError
lazy from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
lazy from qiskit_qcnn_noise.models.attack import attack
lazy from qiskit_qcnn_noise.models.base import Model
lazy from qiskit_qcnn_noise.models.circuit import CircuitClassifier, CircuitRegressor
lazy from qiskit_qcnn_noise.models.cost import estimate_cost
lazy from qiskit_qcnn_noise.models.files import load, save
lazy from qiskit_qcnn_noise.models.qcnn import QCNNClassifier, QCNNRegressor
lazy from qiskit_qcnn_noise.models.qmlp import (
    DeepQMLPClassifier,
    DeepQMLPRegressor,
    QMLPClassifier,
    QMLPRegressor,
)
lazy from qiskit_qcnn_noise.models.supervised import Classifier, Regressor
lazy from qiskit_qcnn_noise.neural_networks.circuit_network import CircuitNetwork
lazy from qiskit_qcnn_noise.neural_networks.losses import (
    BinaryCrossEntropy,
    CrossEntropy,
    SquaredError,
)
lazy from qiskit_qcnn_noise.neural_networks.qcnn import QCNN
lazy from qiskit_qcnn_noise.neural_networks.qmlp import QMLP, DeepQMLP
lazy from qiskit_qcnn_noise.neural_networks.sampler_network import SamplerNetwork
lazy from qiskit_qcnn_noise.noise.injectors import (
    AdversarialNoise,
    DepolarizingNoise,
    GaussianNoise,
    OutputNoise,
)
lazy from qiskit_qcnn_noise.optimizers.step_rules import Adagrad, Adam, BoldDriver
lazy from qiskit_qcnn_noise.primitives.exact_estimator import ExactEstimator
lazy from qiskit_qcnn_noise.primitives.exact_sampler import ExactSampler
lazy from qiskit_qcnn_noise.primitives.noisy_estimator import NoisyEstimator
lazy from qiskit_qcnn_noise.simulator.costs import TooLargeError
lazy from qiskit_qcnn_noise.storage.registry import register
lazy from qiskit_qcnn_noise.studies.sweeps import sweep

__all__ = [
    "QCNN",
    "QMLP",
    "Adagrad",
    "Adam",
    "AdjointGradient",
    "AdjointSamplerGradient",
    "AdversarialNoise",
    "BinaryCrossEntropy",
    "BoldDriver",
    "CircuitClassifier",
    "CircuitNetwork",
    "CircuitRegressor",
    "Classifier",
    "CrossEntropy",
    "DeepQMLP",
    "DeepQMLPClassifier",
    "DeepQMLPRegressor",
    "DepolarizingNoise",
    "DeviceOptions",
    "ExactEstimator",
    "ExactSampler",
    "FidelityKernel",
    "FiniteDifferenceGradient",
    "GaussianNoise",
    "Model",
    "NoisyEstimator",
    "OutputNoise",
    "QCNNClassifier",
    "QCNNRegressor",
    "QMLPClassifier",
    "QMLPRegressor",
    "QPUCapError",
    "Regressor",
    "SamplerNetwork",
    "SpecialUnitaryGate",
    "SquaredError",
    "TooLargeError",
    "attack",
    "datasets",
    "estimate_cost",
    "gradients",
    "load",
    "noise",
    "qcnn_part",
    "register",
    "save",
    "studies",
    "sweep",
]

__version__ = VERSION
