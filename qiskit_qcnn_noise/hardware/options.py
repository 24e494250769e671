"""How a model runs on a backend."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qiskit_qcnn_noise.hardware.price import MAX_EXECUTIONS
from qiskit_qcnn_noise.storage.options import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_positive, check_range


@register
@dataclass(frozen=True)
class DeviceOptions:
    """Settings for ``backend=``, passed as ``device_options=``.

    Args:
        max_qpu_seconds: The most that one call, such as a ``fit`` or a ``predict``, may submit.
            By default 120 on a real backend and no limit on a simulated one. ``math.inf`` lifts it.
        mitigate_readout: Add two calibration circuits to each job, and undo the readout error
            that they show.
        layout: The physical qubit of each logical qubit. By default the calibration decides.
        sampler_options: Runtime's own ``SamplerOptions``, as a dict.
        reservation: ``"batch"`` or ``"session"`` to open one for each call on a real backend.
        journal: The folder of the journals, True for the default folder, or False for none.
        timeout: The seconds to wait for one job, its time in the queue included.
        retries: How often a step that failed for a passing reason is tried again.
        retry_delay: The seconds before the first retry. Each further one waits twice as long.
        max_executions: The most circuits times shots in one job.
    """

    max_qpu_seconds: float | None = None
    mitigate_readout: bool = False
    layout: Sequence[int] | None = None
    sampler_options: Mapping[str, Any] | None = None
    reservation: str | None = None
    journal: str | os.PathLike[str] | bool = True
    timeout: float = 86_400.0
    retries: int = 3
    retry_delay: float = 2.0
    max_executions: int = MAX_EXECUTIONS

    def __post_init__(self) -> None:
        if self.max_qpu_seconds not in (None, math.inf):
            check_range("max_qpu_seconds", self.max_qpu_seconds)
        if self.layout is not None:
            qubits = tuple(check_count("Each qubit of layout", qubit, 0) for qubit in self.layout)
            object.__setattr__(self, "layout", qubits)
        if not isinstance(self.sampler_options, Mapping | None):
            raise TypeError(f"sampler_options must be a dict, got {self.sampler_options!r}.")
        if self.reservation is not None:
            check_choice("reservation", self.reservation, ("batch", "session"))
        if not isinstance(self.journal, bool):
            object.__setattr__(self, "journal", os.fspath(self.journal))
        check_positive("timeout", self.timeout)
        check_count("retries", self.retries, 0)
        check_range("retry_delay", self.retry_delay)
        check_count("max_executions", self.max_executions)
        check_range("max_executions", self.max_executions, 1, MAX_EXECUTIONS)
