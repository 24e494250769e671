"""What follows from running a chain's circuits without noise, wherever the chain itself runs."""

import numpy as np
from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import Task
from qiskit_qcnn_noise.execution.chain import Chain
from qiskit_qcnn_noise.execution.place import Place


def _ideal_values(task: Task, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    runner = Place().runner(task)
    return runner.values(runner.ready(rows), weights)


def estimate_depolarizing(chain: Chain, rows: np.ndarray, weights: np.ndarray) -> float:
    """One minus the slope of each stage's measured values against its ideal ones."""
    agreement = signal = 0.0
    for stage, columns in zip(chain.stages, chain.columns, strict=True):
        runner, own = chain.place.runner(stage.task), weights[columns]
        ideal = _ideal_values(stage.task, rows, own)
        agreement += np.vdot(ideal, runner.values(rows, own)) / runner.gain
        signal += np.vdot(ideal, ideal)
        rows = stage.sums.combine(ideal)
    if not agreement > 1e-9 * max(signal, 1):
        raise ValueError("The measured values hold no signal on these rows, so p is unknown.")
    return max(1 - float(agreement / signal), 0.0)


def bound_circuits(chain: Chain, rows: np.ndarray, weights: np.ndarray) -> list[QuantumCircuit]:
    """Each stage's circuit for the one row, with every value filled in."""
    circuits: list[QuantumCircuit] = []
    for stage, columns in zip(chain.stages, chain.columns, strict=True):
        task = stage.task
        values = dict(zip(task.weights, weights[columns], strict=True))
        values |= {} if task.takes_states else dict(zip(task.inputs, rows[0], strict=True))
        circuit = unshared(task.circuit).assign_parameters(values, strict=False)
        circuits.append(task.prepared(rows[0], circuit) if task.takes_states else circuit)
        if len(circuits) < len(chain.stages):
            rows = stage.sums.combine(_ideal_values(task, rows, weights[columns]))
    return circuits
