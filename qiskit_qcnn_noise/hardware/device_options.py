"""How a model runs on a backend."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qiskit_qcnn_noise.hardware.budget import Budget
from qiskit_qcnn_noise.hardware.job_limits import MAX_EXECUTIONS
from qiskit_qcnn_noise.storage.registry import register
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_positive, check_range


@register
@dataclass(frozen=True)
class DeviceOptions:
    """Settings for ``backend=``, passed as ``device_options=``.

    Options that name a cap open a budget, which every model, copy and worker that is given them
    spends from. Without one, all models of a process share a default budget.

    Args:
        max_qpu_seconds: The QPU seconds of the budget. By default 120 on IBM's devices and no
            limit on a simulated backend. ``math.inf`` lifts it.
        mitigate_readout: Add two calibration circuits to each job, and undo the readout error
            that they show.
        layout: The physical qubit of each logical qubit. By default the calibration decides.
        sampler_options: Runtime's own ``SamplerOptions``, as a dict.
        reservation: ``"batch"`` or ``"session"`` to open one of Runtime's for each call.
        journal: The folder of the journals, True for the default folder, or False for none.
        timeout: The seconds to wait for one job, its time in the queue included.
        retries: How often in a row a step that failed for a passing reason is tried again.
        retry_delay: The seconds before the first retry. Each further one waits twice as long.
        max_executions: The most circuits times shots in one job.
        max_shots: The shots of the budget on another maker's device, whose seconds have no known
            price. By default 300,000. ``math.inf`` lifts it.

    Example:
        >>> options = DeviceOptions(max_qpu_seconds=600, mitigate_readout=True)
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
    max_shots: float | None = None

    def __post_init__(self) -> None:
        budgets = {}
        for name in ("max_qpu_seconds", "max_shots"):
            if (cap := getattr(self, name)) is not None:
                budgets[name] = Budget(cap if cap == math.inf else check_range(name, cap), name)
        object.__setattr__(self, "_budgets", budgets)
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

    def budget(self, cap: str, default: Budget) -> Budget:
        """The budget that the option named ``cap`` has opened, or else ``default``."""
        return vars(self)["_budgets"].get(cap, default)
