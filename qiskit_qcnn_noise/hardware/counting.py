"""A device that adds up what would be sent, and sends nothing."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.hardware.device import Device
from qiskit_qcnn_noise.hardware.price import Usage
from qiskit_qcnn_noise.hardware.rounds import DeviceTask, Load, Round


class CountingDevice(Device):
    """Splits rounds into jobs just as ``device`` would, and answers with made-up values."""

    def __init__(self, device: Device) -> None:
        super().__init__(device.connection.backend, device.shots, device.options)
        self.connection.cap = math.inf
        self.usage = Usage()
        self._first_rounds: dict[DeviceTask, Round] = {}

    def call(self, identity: str, seed: int) -> AbstractContextManager[int]:  # type: ignore[override]
        """There is no journal to keep."""
        return nullcontext(seed)

    def measure(self, work: Round, loads: Sequence[Load]) -> np.ndarray:
        """Count the round. Its values are random, so that no optimiser thinks it has arrived."""
        self.usage = sum((self.connection.usage(load.num_circuits) for load in loads), self.usage)
        if loads:
            self._first_rounds.setdefault(work.placed, work)
        return self.rng.uniform(-0.1, 0.1, (work.num_points, len(work.placed.task.paulis)))

    def sample_circuits(self) -> list[QuantumCircuit]:
        """Those of the first, middle and last point of each task's first round."""
        return [
            placed.circuit(*work.point(point), group)
            for placed, work in self._first_rounds.items()
            for point in {0, work.num_points // 2, work.num_points - 1}
            for group in range(len(placed.groups))
        ]
