"""A device's errors as channels, straight from its calibration.

They are those of Aer's ``NoiseModel.from_backend``, which takes seconds to build them all.
"""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from qiskit.circuit import Gate, Measure
from qiskit.transpiler import Target

from qiskit_qcnn_noise.noise.relaxation import Relaxation

READOUT = "readout"

Key = tuple[str, tuple[int, ...] | None]
"""A gate's name or label, and its qubits, or None for any."""


def scaled_error(error: float, scale: float, is_gate: bool) -> float:
    """It stops growing where it leaves no signal: a readout is a coin toss at 0.5."""
    return min(error * scale, max(error, 1.0 if is_gate else 0.5))


def device_relaxation(target: Target, scale: float) -> Relaxation:
    """The decay of its qubits, ``scale`` times as fast. T2 is at most twice T1."""
    qubits = target.qubit_properties or []
    t1s = [qubit.t1 / scale if qubit.t1 and scale else math.inf for qubit in qubits]
    t2s = [qubit.t2 / scale if qubit.t2 and scale else math.inf for qubit in qubits]
    t2s = [min(t2, 2 * t1) for t1, t2 in zip(t1s, t2s, strict=True)]
    return Relaxation(t1s, t2s, target.dt, [0.0] * len(qubits))


def device_channels(target: Target, scale: float) -> dict[Key, Callable[[], np.ndarray]]:
    """For each operation that has an error, and each of its sites, what works the channel out."""
    relaxation = device_relaxation(target, scale)
    decaying = {qubit for qubit, t2 in enumerate(relaxation.t2s) if t2 < math.inf}
    channels: dict[Key, Callable[[], np.ndarray]] = {}
    for name, sites in target.items():
        operation = target.operation_from_name(name)
        is_gate = isinstance(operation, Gate)
        for site, known in sites.items():
            if site is None or known is None:
                continue
            error = scaled_error(known.error or 0.0, scale, is_gate)
            seconds = 0.0 if decaying.isdisjoint(site) else known.duration or 0.0
            if name == "measure" and error:
                channels[READOUT, site] = partial(readout_channel, error, error)
            elif not isinstance(operation, Measure) and (seconds or error * is_gate):
                channels[name, site] = partial(_gate, relaxation, site, seconds, error * is_gate)
    return channels


def readout_channel(zero_to_one: float, one_to_zero: float) -> np.ndarray:
    """That of a bit which is misread with these probabilities."""
    matrix = np.diag([1.0, 0.0, 0.0, 1 - zero_to_one - one_to_zero])
    matrix[3, 0] = one_to_zero - zero_to_one
    return matrix


def _gate(
    relaxation: Relaxation, site: tuple[int, ...], seconds: float, error: float
) -> np.ndarray:
    """As much depolarizing as it takes to reach the gate's error, and then relaxation."""
    size = 2 ** len(site)
    decay: np.ndarray = np.eye(size**2)
    if seconds:
        decay = reduce(np.kron, [relaxation.matrix(qubit, seconds) for qubit in reversed(site)])
    fidelity = (np.trace(decay) / size + 1) / (size + 1)
    if error <= 1 - fidelity:
        return decay
    missing = min(error, size / (size + 1)) - (1 - fidelity)
    strength = min(size * missing / (size * fidelity - 1), size**2 / (size**2 - 1))
    return decay * np.append(1, np.full(size**2 - 1, 1 - strength))
