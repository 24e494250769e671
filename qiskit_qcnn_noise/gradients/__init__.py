"""Gradient rules."""

from qiskit_qcnn_noise.utils.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {"rules": ["SPSA", "Adjoint", "FiniteDifference", "ParameterShift", "SmallStepWarning"]},
)
