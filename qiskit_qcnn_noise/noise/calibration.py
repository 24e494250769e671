"""A device's noise together with its ``Target``."""

import copy
from collections.abc import Callable
from functools import cached_property, wraps
from types import SimpleNamespace
from typing import Any

from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.noise.device_errors import READOUT, device_channels, scaled_error
from qiskit_qcnn_noise.storage.codec import add_kind
from qiskit_qcnn_noise.storage.kind import Kind
from qiskit_qcnn_noise.storage.noise_models import add_errors, model_parts
from qiskit_qcnn_noise.storage.target_data import stored_target, target_from_data, target_to_data
from qiskit_qcnn_noise.utils.checks import check_range

_TABLES = frozenset(vars(NoiseModel()))  # the attributes in which Aer keeps a model's errors


def _editing(method: Callable[..., None]) -> Callable[..., None]:
    """A method of Aer's that first gives the model tables of its own to change."""

    @wraps(method)
    def edit(model: DeviceNoiseModel, *arguments: Any, **options: Any) -> None:
        if not model.is_edited:
            model.__dict__.update(_own_tables(vars(model._as_calibrated)))
        method(model, *arguments, **options)

    return edit


class DeviceNoiseModel(NoiseModel):
    """Aer's model of a device, which also knows how circuits are laid out and routed on it.

    Until it is edited it is only its attributes, and so quick to make, copy and save. Aer's own
    errors, which take seconds to build, are built when Aer or one of its methods asks for them.

    Attributes:
        target: A copy of the device's gates, couplings and calibration. It is never scaled, so
            the layout is the device run's at any scale.
        scale: The factor on the errors.
        idle: Whether our simulator schedules circuits, and lets waiting qubits decay.
        is_former: Version 0.1 made it, so circuits are laid out as they were there.
    """

    is_former = False

    def __init__(self, target: Target, scale: float = 1.0, idle: bool = True) -> None:
        if idle not in (True, False):
            raise ValueError(f"idle must be True or False, got {idle!r}.")
        self.scale, self.idle = check_range("scale", scale), bool(idle)
        self.target = target_from_data(target_to_data(target))

    @property
    def is_edited(self) -> bool:
        """Whether its errors may differ from those of the calibration."""
        return not _TABLES.isdisjoint(vars(self))

    @cached_property
    def _as_calibrated(self) -> NoiseModel:
        return aer_model(target_to_data(self.target), self.scale)

    def __getattr__(self, name: str) -> Any:
        if name not in _TABLES:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._as_calibrated, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_as_calibrated"}

    def __deepcopy__(self, memo: dict[int, Any]) -> DeviceNoiseModel:
        twin = copy.copy(self)
        twin.__dict__.update(_own_tables(vars(self)))
        return twin

    def __repr__(self) -> str:
        return f"<DeviceNoiseModel with scale={self.scale:g}, idle={self.idle}>"

    @property
    def noise_instructions(self) -> list[str]:
        """The operations that have errors."""
        if self.is_edited:
            return super().noise_instructions
        names = {name for name, _ in device_channels(self.target, self.scale)}
        return sorted("measure" if name == READOUT else name for name in names)

    @property
    def basis_gates(self) -> list[str]:
        """The operations to compile to."""
        return super().basis_gates if self.is_edited else sorted(self.target)

    add_basis_gates = _editing(NoiseModel.add_basis_gates)
    add_quantum_error = _editing(NoiseModel.add_quantum_error)
    add_readout_error = _editing(NoiseModel.add_readout_error)
    add_all_qubit_quantum_error = _editing(NoiseModel.add_all_qubit_quantum_error)
    add_all_qubit_readout_error = _editing(NoiseModel.add_all_qubit_readout_error)

    def reset(self) -> None:
        """Remove every error and keep the target."""
        super().__init__(basis_gates=list(self.target))


def device_model(backend: BackendV2, scale: float = 1.0, idle: bool = True) -> DeviceNoiseModel:
    """The noise of a fake or real backend, from its calibration.

    At scale 1 it has the errors of ``NoiseModel.from_backend(backend)``. A model that runs under it
    is laid out, compiled and scheduled as it would be on the backend.

    Args:
        backend: The device. The model keeps no reference to it.
        scale: Multiplies gate errors, readout errors and relaxation rates. An error stops
            growing where it leaves no signal.
        idle: Let each qubit decay by its T1 and T2 while it waits for others. A ``delay`` that
            you write acts either way.

    Example:
        >>> model = qn.QMLPClassifier(noise=qn.noise.device_model(FakeFez(), scale=2))
    """
    if not isinstance(backend, BackendV2):
        raise TypeError(f"device_model takes a backend such as FakeFez(), got {backend!r}.")
    if not backend.target.qubit_properties:
        raise ValueError(f"{backend.name} has no calibration to build a noise model from.")
    return DeviceNoiseModel(backend.target, scale, idle)


def as_formerly(noise: Any) -> Any:
    """A ``noise=`` setting as version 0.1 would have had it from the same call."""
    if isinstance(noise, list | tuple):
        return type(noise)(map(as_formerly, noise))
    if isinstance(noise, DeviceNoiseModel):
        noise = copy.deepcopy(noise)
        noise.idle, noise.is_former = False, True
    return noise


def aer_model(target: dict[str, Any], scale: float = 1.0) -> NoiseModel:
    """Aer's own model of a target, given as plain data."""
    data = copy.deepcopy(target)
    for qubit in data["qubits"]:
        for time in ("t1", "t2"):
            if qubit[time] and scale:
                qubit[time] /= scale
    for entry in data["operations"]:
        for site in entry["sites"]:
            site[-1] = site[-1] and scaled_error(site[-1], scale, entry["is_gate"])
    scaled = target_from_data(data)
    device = SimpleNamespace(version=2, target=scaled, operation_names=list(scaled), dt=scaled.dt)
    relaxes = scale > 0 and bool(scaled.qubit_properties)
    return NoiseModel.from_backend(device, thermal_relaxation=relaxes)


def _own_tables(value: Any) -> Any:
    """A copy of dicts, sets and lists that shares the errors in them, which never change."""
    if isinstance(value, dict):
        return {key: _own_tables(item) for key, item in value.items()}
    return value.copy() if isinstance(value, set | list) else value


def _device_parts(model: DeviceNoiseModel) -> dict[str, Any]:
    parts = {"target": target_to_data(model.target), "scale": model.scale}
    if not model.is_former:
        parts["idle"] = model.idle
    if model.is_edited or model.is_former:
        parts |= model_parts(model)
        if model.scale and not model._custom_noise_passes:
            parts["relaxes"] = False
    return parts


def _device_model(
    target: dict[str, Any],
    scale: float,
    idle: bool | None = None,
    basis_gates: list[str] | None = None,
    errors: list[dict[str, Any]] | None = None,
    relaxes: bool = True,
) -> NoiseModel:
    model = DeviceNoiseModel(stored_target(**target), scale, bool(idle))
    model.is_former = idle is None
    if errors is None:
        return model
    model.reset()
    if relaxes:  # during delays, which takes the qubits' calibration and none of the gates'
        qubits_only = aer_model(target | {"operations": []}, scale)
        model._custom_noise_passes = qubits_only._custom_noise_passes
    model.add_basis_gates(basis_gates)
    return add_errors(model, errors)


add_kind(Kind("device noise model", DeviceNoiseModel, _device_parts, _device_model))
