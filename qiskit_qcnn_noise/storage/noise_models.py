"""Aer noise models, by the errors that their ``to_dict`` lists."""

from itertools import chain
from typing import Any

from qiskit.circuit import Delay, QuantumCircuit
from qiskit_aer.noise import (
    NoiseModel,
    PauliLindbladError,
    QuantumError,
    ReadoutError,
    RelaxationNoisePass,
)

from qiskit_qcnn_noise.storage.circuits import NAMED_OPERATIONS, named_operation
from qiskit_qcnn_noise.storage.kind import Kind, NotPlainError
from qiskit_qcnn_noise.storage.size_limits import claim


def model_parts(model: NoiseModel) -> dict[str, Any]:
    """A model's gates and errors."""
    errors = model.to_dict()["errors"]
    for entry in errors:
        entry.pop("id", None)  # random
        if entry["type"] == "qerror":  # NumPy's floats are slow to write, read and hash
            entry["probabilities"] = list(map(float, entry["probabilities"]))
        for step in chain(*entry.get("instructions", [])):
            if step["name"] not in NAMED_OPERATIONS:
                raise NotPlainError(f"a noise model's error holds the custom gate {step['name']!r}")
    return {"basis_gates": model.basis_gates, "errors": errors}


def relaxation_of(model: NoiseModel) -> list[list[Any]]:
    """``from_backend`` adds relaxation during delays, which no public view of the model shows."""
    passes = model._custom_noise_passes
    if any(type(each) is not RelaxationNoisePass or each._ops != (Delay,) for each in passes):
        raise NotPlainError("a noise model holds a custom noise pass")
    return [
        [each._t1s.tolist(), each._t2s.tolist(), each._dt, each._p1s.tolist()] for each in passes
    ]


def _parts_with_relaxation(model: NoiseModel) -> dict[str, Any]:
    relaxation = relaxation_of(model)
    return model_parts(model) | ({"relaxation": relaxation} if relaxation else {})


def _noise_model(basis_gates: list[str], errors: list[Any], relaxation: Any = ()) -> NoiseModel:
    model = NoiseModel(basis_gates)
    for t1s, t2s, dt, populations in relaxation:
        model._custom_noise_passes.append(RelaxationNoisePass(t1s, t2s, dt, Delay, populations))
    return add_errors(model, errors)


def add_errors(model: NoiseModel, errors: list[dict[str, Any]]) -> NoiseModel:
    """Add the errors that :func:`model_parts` listed."""
    for entry in errors:
        sites = entry.get("gate_qubits")
        if entry["type"] == "roerror":
            readout = ReadoutError(entry["probabilities"])
            if sites is None:
                model.add_all_qubit_readout_error(readout, warnings=False)
            else:
                model.add_readout_error(readout, sites[0], warnings=False)
        elif sites is None:
            model.add_all_qubit_quantum_error(error_of(entry), entry["operations"], warnings=False)
        else:
            model.add_quantum_error(error_of(entry), entry["operations"], sites[0], warnings=False)
    return model


def error_of(entry: dict[str, Any]) -> QuantumError | PauliLindbladError:
    """The quantum error that :func:`model_parts` listed so."""
    branches = entry["instructions"]
    if entry["type"] == "plerror":
        return PauliLindbladError([steps[0]["params"][0] for steps in branches], entry["rates"])
    reach = [qubit + 1 for steps in branches for step in steps for qubit in step["qubits"]]
    width = max([*reach, *map(len, entry.get("gate_qubits", []))])
    claim((width - 2) * len(branches), "qubits")  # any device has many narrow errors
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
    Kind("noise model", NoiseModel, _parts_with_relaxation, _noise_model),
]
