"""Aer noise models, through their public ``to_dict``."""

from itertools import chain
from typing import Any

from qiskit import QuantumCircuit
from qiskit_aer.noise import NoiseModel, PauliLindbladError, QuantumError, ReadoutError

from qiskit_qcnn_noise.storage.circuits import NAMED_OPERATIONS, named_operation
from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError


def model_parts(model: NoiseModel) -> dict[str, Any]:
    errors = model.to_dict()["errors"]
    for entry in errors:
        entry.pop("id", None)  # random
        for step in chain(*entry.get("instructions", [])):
            if step["name"] not in NAMED_OPERATIONS:
                raise NotPlainError(f"a noise model's error holds the custom gate {step['name']!r}")
    return {"basis_gates": model.basis_gates, "errors": errors}


def _noise_model(basis_gates: list[str], errors: list[dict[str, Any]]) -> NoiseModel:
    return add_errors(NoiseModel(basis_gates), errors)


def add_errors(model: NoiseModel, errors: list[dict[str, Any]]) -> NoiseModel:
    for entry in errors:
        places = entry.get("gate_qubits")
        if entry["type"] == "roerror":
            readout = ReadoutError(entry["probabilities"])
            if places is None:
                model.add_all_qubit_readout_error(readout, warnings=False)
            else:
                model.add_readout_error(readout, places[0], warnings=False)
        elif places is None:
            model.add_all_qubit_quantum_error(_error(entry), entry["operations"], warnings=False)
        else:
            model.add_quantum_error(_error(entry), entry["operations"], places[0], warnings=False)
    return model


def _error(entry: dict[str, Any]) -> QuantumError | PauliLindbladError:
    branches = entry["instructions"]
    if entry["type"] == "plerror":
        return PauliLindbladError([steps[0]["params"][0] for steps in branches], entry["rates"])
    reach = [qubit + 1 for steps in branches for step in steps for qubit in step["qubits"]]
    width = max([*reach, *map(len, entry.get("gate_qubits", []))])
    circuits = [QuantumCircuit(width) for _ in branches]
    for circuit, steps in zip(circuits, branches, strict=True):
        for step in steps:
            operation = named_operation(step["name"], step.get("params", []), step.get("label"))
            circuit.append(operation, step["qubits"], copy=False)
    error = QuantumError(zip(circuits, entry["probabilities"], strict=True))
    if len(error.probabilities) == len(circuits):  # undo the rounding of normalising twice
        error.probabilities[:] = entry["probabilities"]
    return error


KINDS = [
    Kind("noise model", NoiseModel, model_parts, _noise_model),
]
