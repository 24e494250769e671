"""The simulator's front door: from a task to its runner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.noise.errors import ErrorTable
from qiskit_qcnn_noise.runner import Runner
from qiskit_qcnn_noise.simulator.gate_by_gate import GateByGate, PreparedOnDevice
from qiskit_qcnn_noise.simulator.sampling import Shots
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from qiskit_qcnn_noise.transpiling.compiler import DeviceCompiler


class Simulation(NamedTuple):
    """The settings of our simulator as a place to run."""

    errors: ErrorTable
    layout: Sequence[int] | None
    block_noise: str
    shots: int | None
    rng: np.random.Generator

    def runner(self, task: Task) -> Runner:
        """Compile a task, and so refuse what cannot run."""
        runner, target = self._whole(task), self.errors.target
        if self.block_noise == "gates":
            device = target and DeviceCompiler(task, target, self.layout)
            runner = GateByGate(runner, device, self._whole)
        if task.takes_states and target is not None and self.block_noise != "gates":
            runner = PreparedOnDevice(
                runner, DeviceCompiler(task, target, self.layout), self._whole
            )
        return runner

    def _whole(self, task: Task, laid_out: bool = False) -> Runner:
        exact = Simulator(CompiledTask(task, self.errors, layout=self.layout, laid_out=laid_out))
        return Shots(exact, self.shots, self.rng) if self.shots else exact
