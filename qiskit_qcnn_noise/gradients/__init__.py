"""Gradient rules."""

lazy from qiskit_qcnn_noise.gradients.rules import (
    SPSA,
    Adjoint,
    FiniteDifference,
    ParameterShift,
    SmallStepWarning,
)

__all__ = ["SPSA", "Adjoint", "FiniteDifference", "ParameterShift", "SmallStepWarning"]
