"""A device's noise together with its ``Target``."""

from types import SimpleNamespace
from typing import Any

from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.storage.codec import add_kind
from qiskit_qcnn_noise.storage.kind import Kind
from qiskit_qcnn_noise.storage.noise_models import add_errors, model_parts
from qiskit_qcnn_noise.storage.targets import stored_target, target_from_data, target_to_data
from qiskit_qcnn_noise.utils.checks import check_range


class DeviceNoiseModel(NoiseModel):
    """Aer's model of a device, which also knows how circuits are laid out and routed on it.

    Attributes:
        target: A copy of the device's gates, couplings and calibration. It is never scaled, so
            the layout is the device run's at any scale.
        scale: The factor on the errors.
    """

    def __init__(self, target: Target, scale: float = 1.0) -> None:
        self.scale = check_range("scale", scale)
        self.target = target_from_data(target_to_data(target))
        scaled = target_from_data(_scale_errors(target_to_data(target), self.scale))
        device = SimpleNamespace(
            version=2, target=scaled, operation_names=list(scaled), dt=scaled.dt
        )
        relaxes = self.scale > 0 and bool(scaled.qubit_properties)
        # from_backend builds only the base class, and nothing else adds relaxation during delays.
        self.__dict__.update(vars(NoiseModel.from_backend(device, thermal_relaxation=relaxes)))

    def reset(self) -> None:
        """Remove every error and keep the target."""
        super().__init__(basis_gates=list(self.target))


def device_model(backend: BackendV2, scale: float = 1.0) -> DeviceNoiseModel:
    """The noise of a fake or real backend, from its calibration.

    At scale 1 it equals ``NoiseModel.from_backend(backend)``. A model that runs under it is laid
    out and compiled as it would be on the backend.

    Args:
        backend: The device. The model keeps no reference to it.
        scale: Multiplies gate errors, readout errors and relaxation rates. An error stops
            growing where it leaves no signal.
    """
    if not isinstance(backend, BackendV2):
        raise TypeError(f"device_model takes a backend such as FakeFez(), got {backend!r}.")
    if not backend.target.qubit_properties:
        raise ValueError(f"{backend.name} has no calibration to build a noise model from.")
    return DeviceNoiseModel(backend.target, scale)


def _scale_errors(data: dict[str, Any], scale: float) -> dict[str, Any]:
    for qubit in data["qubits"]:
        for time in ("t1", "t2"):
            if qubit[time] and scale:
                qubit[time] /= scale
    for entry in data["operations"]:
        ceiling = 1.0 if entry["is_gate"] else 0.5  # a readout is a coin toss at 0.5
        for site in entry["sites"]:
            if error := site[-1]:
                site[-1] = min(error * scale, max(error, ceiling))
    return data


def _device_parts(model: DeviceNoiseModel) -> dict[str, Any]:
    parts = {"target": target_to_data(model.target), "scale": model.scale, **model_parts(model)}
    return parts | ({"relaxes": False} if model.scale and not model._custom_noise_passes else {})


def _device_model(
    target: dict[str, Any],
    scale: float,
    basis_gates: list[str],
    errors: list[dict[str, Any]],
    relaxes: bool = True,
) -> NoiseModel:
    model = DeviceNoiseModel(stored_target(**target), 0)
    model.reset()  # the errors may have been edited since, so they come from the file
    model.scale = scale
    if relaxes:  # during delays, which takes the qubits' calibration and none of the gates'
        idle = target_from_data(target | {"operations": []})
        model._custom_noise_passes = DeviceNoiseModel(idle, scale)._custom_noise_passes
    model.add_basis_gates(basis_gates)
    return add_errors(model, errors)


add_kind(Kind("device noise model", DeviceNoiseModel, _device_parts, _device_model))
