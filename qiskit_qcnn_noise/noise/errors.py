"""Aer noise models as a table from gates to channels."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit.library import PauliGate
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.circuits.steps import NOISELESS, has_own_label, label_of, standard_gates
from qiskit_qcnn_noise.noise.calibration import DeviceNoiseModel
from qiskit_qcnn_noise.noise.device_errors import (
    READOUT,
    Key,
    device_channels,
    device_relaxation,
    readout_channel,
)
from qiskit_qcnn_noise.noise.pauli_basis import RESET, embed, transfer_matrix
from qiskit_qcnn_noise.noise.relaxation import Relaxation
from qiskit_qcnn_noise.storage.noise_models import relaxation_of
from qiskit_qcnn_noise.transpiling.targets import delay_seconds


class Error(NamedTuple):
    """One error of one model: its channel, and what a report calls it."""

    matrix: np.ndarray
    description: str


class ErrorTable:
    """A snapshot of noise models, which act one after another. It notes which errors are used.

    An error is turned into its channel when it is first looked up.

    Attributes:
        names: The gates and labels that have errors.
        basis: The gates to compile to.
        target: The device that one of the models stands for, or None.
        schedules: That model lets waiting qubits decay.
        is_former: That model is one of version 0.1.
    """

    def __init__(self, models: Sequence[NoiseModel] = ()) -> None:
        self._are_devices = [isinstance(model, DeviceNoiseModel) for model in models]
        devices = [model for model in models if isinstance(model, DeviceNoiseModel)]
        if len(devices) > 1:
            raise ValueError("noise holds more than one device's model; a circuit runs on one.")
        self.target = devices[0].target if devices else None
        self.schedules = any(model.idle and _relaxations(model) for model in devices)
        self.is_former = any(model.is_former for model in devices)
        self._used: set[tuple[int, str]] = set()
        self._entries = [_read(model) for model in models]
        if any(
            name == READOUT and len(on or "") > 1 for each in self._entries for name, on in each
        ):
            raise ValueError("Readout errors that correlate several qubits are not supported.")
        self._converted: dict[tuple[int, Key], Error] = {}
        self._names_by_model = [{name for name, _ in entries} for entries in self._entries]
        self.names: set[str] = set().union(*self._names_by_model)
        self._relaxations = [_relaxations(model) for model in models]
        bases = [
            set(model.basis_gates)
            for model, entries in zip(models, self._entries, strict=True)
            if any(name not in (READOUT, "measure") for name, _ in entries)
        ]
        self.basis = set.intersection(*bases) & set(standard_gates()) if bases else set()

    def afresh(self) -> ErrorTable:
        """The same errors, with none of them noted as used."""
        twin = copy.copy(self)
        twin._used = set()
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> ErrorTable:
        return self.afresh()  # nothing else in it changes

    def find(self, name: str, qubits: tuple[int, ...], gate: Any = None) -> Error | None:
        """The error of a gate. An error for these very qubits replaces that for any.

        ``gate`` is the operation itself, if it may have a label or is a delay.
        """
        found = []
        for index, entries in enumerate(self._entries):
            for word in self._words(index, name, gate):
                key = (word, qubits) if (word, qubits) in entries else (word, None)
                if key in entries:
                    if (index, key) not in self._converted:
                        self._converted[index, key] = _described(word, entries[key]())
                    found.append(self._converted[index, key])
                    self._used.add((index, word))
            for decay in self._relaxations[index] if name == "delay" else ():
                matrix = decay.matrix(qubits[0], delay_seconds(gate, decay.dt))
                found.append(Error(matrix, "relaxation by T1 and T2"))
                self._used.add((index, name))
        if any(len(error.matrix) != 4 ** len(qubits) for error in found):
            raise ValueError(f"The noise on {name!r} does not fit its {len(qubits)} qubit(s).")
        if len(found) < 2:
            return found[0] if found else None
        matrix = np.linalg.multi_dot([error.matrix for error in reversed(found)])
        return Error(matrix, ", then ".join(error.description for error in found))

    def _words(self, index: int, name: str, gate: Any) -> list[str]:
        """What one model looks a gate up by. Aer would leave an unknown label without noise."""
        label, known = gate and label_of(gate), self._names_by_model[index]
        if not label or label == name:
            return [name]
        if self._are_devices[index]:  # a device never sees a label
            return [name, label]
        if label in known or label == NOISELESS:
            return [label]
        if name in known and has_own_label(gate) and label not in self.names:
            raise ValueError(
                f"The noise model has errors for {name}, but none for the label {label!r} on one "
                "such gate, which Aer would leave noiseless. To give it noise, remove the label or "
                f"add an error for {label!r}. To spare it, label it {NOISELESS!r}."
            )
        return [name]

    def pairs(self, name: str) -> set[tuple[int, ...]] | None:
        """The only pairs on which every model that names a gate gives it noise; None for all."""
        limits = [
            {qubits for gate, qubits in entries if gate == name and qubits}
            for entries in self._entries
            if (name, None) not in entries
        ]
        named = [pairs for pairs in limits if pairs]
        return set.intersection(*named) if named else None

    def unused_names(self) -> list[str]:
        """The gates that the models name, but whose errors were never looked up."""
        return sorted(self.names - {name for _, name in self._used})

    def check_each_model_used(self, gates: Sequence[str]) -> None:
        """Refuse a model that has errors, none of which was looked up."""
        used = {index for index, _ in self._used}
        for index, entries in enumerate(self._entries):
            if entries and index not in used:
                named = sorted({name + (f" on {list(on)}" if on else "") for name, on in entries})
                raise ValueError(
                    f"The noise model touches nothing. It has errors for {', '.join(named[:12])}"
                    f"{', ...' * (len(named) > 12)}; the compiled circuit has "
                    f"{', '.join(gates) or 'no gates'}."
                )


def _is_calibration(model: NoiseModel) -> bool:
    return isinstance(model, DeviceNoiseModel) and not model.is_edited


def _read(model: NoiseModel) -> dict[Key, Callable[[], np.ndarray]]:
    """What gives the channel of each error. Aer's only public view converts them all at once."""
    if _is_calibration(model):
        return device_channels(model.target, model.scale)
    errors: dict[Key, Any] = {(name, None): e for name, e in model._default_quantum_errors.items()}
    for name, sites in model._local_quantum_errors.items():
        errors |= {(name, qubits): error for qubits, error in sites.items()}
    if model._default_readout_error is not None:
        errors[READOUT, None] = model._default_readout_error
    errors |= {(READOUT, qubits): error for qubits, error in model._local_readout_errors.items()}
    return {key: partial(_convert, error) for key, error in errors.items()}


def _relaxations(model: NoiseModel) -> list[Relaxation]:
    if not _is_calibration(model):
        return [Relaxation(*parts) for parts in relaxation_of(model)]
    relaxes = model.scale and model.target.qubit_properties
    return [device_relaxation(model.target, model.scale)] if relaxes else []


def _convert(error: Any) -> np.ndarray:
    entry = error.to_dict()
    if entry["type"] == "roerror":
        return readout_channel(entry["probabilities"][0][1], entry["probabilities"][1][0])
    if entry["type"] not in ("qerror", "plerror"):
        raise ValueError(f"Errors of type {entry['type']!r} are not supported.")
    branches = entry["instructions"]
    width = 1 + max(qubit for branch in branches for step in branch for qubit in step["qubits"])
    matrices = [_branch(branch, width) for branch in branches]
    if entry["type"] == "plerror":  # each generator damps the Paulis that anticommute with it
        damping = np.array(entry["rates"]) @ (1 - np.array([np.diag(m) for m in matrices]))
        return np.diag(np.exp(-damping))
    return np.tensordot(entry["probabilities"], matrices, 1)


def _described(name: str, matrix: np.ndarray) -> Error:
    if name != READOUT:
        return Error(matrix, f"{_kind(matrix)}, infidelity {1 - fidelity(matrix):.3g}")
    up, down = (1 - matrix[3, 3] + np.array([-1, 1]) * matrix[3, 0]).round(14) / 2
    return Error(matrix, f"readout, P(1|0) {abs(up):.3g}, P(0|1) {abs(down):.3g}")


def _branch(steps: list[dict[str, Any]], width: int) -> np.ndarray:
    total = np.eye(4**width)
    for step in steps:
        name, arguments = step["name"], step.get("params", [])
        if name in ("kraus", "unitary"):
            matrix = transfer_matrix(arguments)
        else:
            matrix = _named_channel(name, tuple(arguments))
        total = embed(matrix, step["qubits"], width) @ total
    return total


@cache
def _named_channel(name: str, arguments: tuple[Any, ...]) -> np.ndarray:
    if name == "reset":
        return RESET
    if name != "pauli" and name not in standard_gates():
        raise ValueError(f"The instruction {name!r} inside an error is not supported.")
    gate_type = PauliGate if name == "pauli" else standard_gates()[name].base_class
    return transfer_matrix([gate_type(*arguments).to_matrix()])


def fidelity(matrix: np.ndarray) -> float:
    """The process fidelity of a channel with the identity."""
    return float(np.trace(matrix)) / len(matrix)


def _kind(matrix: np.ndarray) -> str:
    diagonal = np.diag(matrix)
    if np.abs(matrix - np.diag(diagonal)).max() <= 1e-12:
        return "depolarizing" if np.ptp(diagonal[1:]) < 1e-12 else "Pauli"
    if np.abs(matrix @ matrix.T - np.eye(len(matrix))).max() <= 1e-12:
        return "coherent"
    return "relaxation" if np.abs(matrix[1:, 0]).max() > 1e-12 else "Kraus"
