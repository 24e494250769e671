"""A device that adds up what would be sent, and sends nothing."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.hardware.device_options import DeviceOptions
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.hardware.rounds import DeviceTask, Payload, Round


class CountingDevice(Device):
    """A device that cuts rounds into jobs just as a real run would, and makes their values up."""

    def __init__(self, backend: Any, shots: int | None, options: DeviceOptions | None) -> None:
        super().__init__(backend, shots, options)
        self.usage = Usage()
        self._first_rounds: dict[DeviceTask, Round] = {}

    def call(self, identity: Any, seed: int) -> AbstractContextManager[int]:  # type: ignore[override]
        """There is no journal to keep."""
        return nullcontext(seed)

    def measure(self, work: Round) -> np.ndarray:
        """Count the round. Its values are random, so that no optimiser thinks it has arrived."""
        self.usage = sum((Payload(work, circuits).usage for circuits in work.split()), self.usage)
        if work.num_circuits:
            self._first_rounds.setdefault(work.on_device, work)
        return self.rng.uniform(-0.1, 0.1, (work.num_points, len(work.on_device.task.paulis)))

    def sample_circuits(self) -> list[QuantumCircuit]:
        """Those of the first, middle and last point of each task's first round."""
        return [
            on_device.circuit(*work.point(point), group)
            for on_device, work in self._first_rounds.items()
            for point in {0, work.num_points // 2, work.num_points - 1}
            for group in range(len(on_device.groups))
        ]
