from .builders import (
    amplitude_damping_model as amplitude_damping_model,
    coherent_model as coherent_model,
    depolarizing_model as depolarizing_model,
    readout_model as readout_model,
    thermal_model as thermal_model,
)
from .calibration import DeviceNoiseModel as DeviceNoiseModel, device_model as device_model
from .formulas import (
    cross_entropy_variance_bound as cross_entropy_variance_bound,
    depolarizing_over_layers as depolarizing_over_layers,
    squared_error_variance_bound as squared_error_variance_bound,
    suggest_epsilon as suggest_epsilon,
    update_variance as update_variance,
)
from .injectors import (
    AdversarialNoise as AdversarialNoise,
    DepolarizingNoise as DepolarizingNoise,
    GaussianNoise as GaussianNoise,
    OutputNoise as OutputNoise,
)
