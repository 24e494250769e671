"""Which kind of backend the user has given, and how it reaches copies and worker processes."""

from typing import Any

from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
lazy from qiskit_ibm_runtime import IBMBackend, Sampler, Session
lazy from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.services.ibm import IBMService
from qiskit_qcnn_noise.hardware.services.local import LocalService
from qiskit_qcnn_noise.hardware.services.other_maker import BackendFacade, OtherMakerService
from qiskit_qcnn_noise.hardware.services.service import Service
from qiskit_qcnn_noise.hardware.sharing import Remote, lend


def backend_of(mode: Any) -> BackendV2:
    """The backend itself, or that of a ``Session`` or a ``Batch``."""
    if isinstance(mode, BackendV2):
        return mode
    if not isinstance(mode, Session):
        raise TypeError(
            "backend must be a backend such as FakeFez() or service.backend(name), a Session "
            f"or a Batch, got a {type(mode).__name__}."
        )
    return Sampler(mode).backend()


def is_local(mode: Any) -> bool:
    """Whether it is a fake or a simulator. A subclass with a ``run`` of its own is neither."""
    known = (FakeBackendV2, GenericBackendV2, AerSimulator)
    return type(backend_of(mode)).run in [kind.run for kind in known]


def is_real(value: Any) -> bool:
    """Whether it is a backend that is not simulated here, or a ``Session`` or ``Batch`` of one."""
    return (isinstance(value, BackendV2) or hasattr(value, "session_id")) and not is_local(value)


def lasting_identity(mode: Any, options: DeviceOptions | None) -> list[Any]:
    """What decides results on a real backend: not the day's calibration, nor how jobs are paid."""
    backend, options = backend_of(mode), options or DeviceOptions()
    settings = dict(options.sampler_options or {})
    for name in ("environment", "max_execution_time"):
        settings.pop(name, None)
    device = [backend.name, getattr(backend, "calibration_id", None), dict(backend.options)]
    return [*device, options.mitigate_readout, options.layout, settings]


def connect(mode: Any, shots: int | None, options: DeviceOptions) -> Service:
    """The service for a backend, a ``Session`` or a ``Batch``. It submits nothing yet."""
    if isinstance(mode, Borrowed):
        if options.reservation == "session":
            raise ValueError(
                "The sessions of several workers would wait for each other, at your cost. Use "
                "n_jobs=1, or open one Session and pass it as the backend."
            )
        return mode.remote.apply(connect, shots, options)
    backend = backend_of(mode)
    if backend is not mode and options.reservation:
        raise ValueError("Pass a Session or Batch as backend, or set reservation, not both.")
    if isinstance(backend, IBMBackend):
        return IBMService(backend, mode, shots, options)
    return (LocalService if is_local(backend) else OtherMakerService)(backend, shots, options)


def portable(value: Any) -> Any:
    """What stands for a ``backend`` setting in a copy or a pickle.

    A real backend holds a credential, and Runtime's copy of one forgets its calibration. So a copy
    gets the very same backend, and a worker sends its jobs through the process that has it.
    """
    return _Loan(value) if is_real(value) and not isinstance(value, Borrowed) else value


class Borrowed(BackendFacade):
    """A real backend as a worker process sees it."""

    def __init__(self, remote: Remote, name: str, target: Target) -> None:
        super().__init__(name, target)
        self.remote = remote

    def __deepcopy__(self, memo: dict[int, Any]) -> Borrowed:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.remote, self.name, self.target)


class _Loan:
    """A real backend on its way into a copy or a pickle."""

    def __init__(self, mode: Any) -> None:
        self._mode = mode

    def _identity(self) -> Any:
        return self._mode

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._mode

    def __reduce__(self) -> tuple[Any, ...]:
        backend = backend_of(self._mode)
        return _arrive, (lend(self._mode), backend.name, backend.target)


def _arrive(mode: Any, name: str, target: Target) -> Any:
    return Borrowed(mode, name, target) if isinstance(mode, Remote) else mode
