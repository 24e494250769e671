"""Descriptions of noise, builders of Aer noise models, and the formulas that go with them."""

lazy from qiskit_qcnn_noise.noise.builders import (
    amplitude_damping_model,
    coherent_model,
    depolarizing_model,
    readout_model,
    thermal_model,
)
lazy from qiskit_qcnn_noise.noise.calibration import DeviceNoiseModel, device_model
lazy from qiskit_qcnn_noise.noise.formulas import (
    cross_entropy_variance_bound,
    depolarizing_over_layers,
    squared_error_variance_bound,
    suggest_epsilon,
    update_variance,
)
lazy from qiskit_qcnn_noise.noise.injectors import (
    AdversarialNoise,
    DepolarizingNoise,
    GaussianNoise,
    OutputNoise,
)

__all__ = [
    "AdversarialNoise",
    "DepolarizingNoise",
    "DeviceNoiseModel",
    "GaussianNoise",
    "OutputNoise",
    "amplitude_damping_model",
    "coherent_model",
    "cross_entropy_variance_bound",
    "depolarizing_model",
    "depolarizing_over_layers",
    "device_model",
    "readout_model",
    "squared_error_variance_bound",
    "suggest_epsilon",
    "thermal_model",
    "update_variance",
]
