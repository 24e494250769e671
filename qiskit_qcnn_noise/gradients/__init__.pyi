from .rules import (
    SPSA as SPSA,
    Adjoint as Adjoint,
    FiniteDifference as FiniteDifference,
    ParameterShift as ParameterShift,
    SmallStepWarning as SmallStepWarning,
)
