"""Descriptions of noise, builders of Aer noise models, and the formulas that go with them."""

from qiskit_qcnn_noise.utils.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "builders": [
            "amplitude_damping_model",
            "coherent_model",
            "depolarizing_model",
            "readout_model",
            "thermal_model",
        ],
        "calibration": ["DeviceNoiseModel", "device_model"],
        "formulas": [
            "cross_entropy_variance_bound",
            "depolarizing_over_layers",
            "squared_error_variance_bound",
            "suggest_epsilon",
            "update_variance",
        ],
        "injectors": ["AdversarialNoise", "DepolarizingNoise", "GaussianNoise"],
    },
)
