"""How version 0.1.0 named its journals and their jobs, so that the calls it left open go on.

Nothing here may change.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator

from qiskit_qcnn_noise.hardware.format_1_hash import PROTOCOLS, former_hash
from qiskit_qcnn_noise.hardware.rounds import Round
from qiskit_qcnn_noise.hardware.terms import JobTerms
from qiskit_qcnn_noise.storage.target_data import target_to_data


def open_journals(
    folder: Path | None, identity: Any, backend: BackendV2, terms: JobTerms, layout: Any
) -> list[Path]:
    """Those of the call with this seed setting and these parts."""
    if folder is None or not any(folder.glob("*-*.jsonl")):
        return []
    seed, parts = identity
    stable = [
        [str(list(circuit.data)) for circuit in part] if _holds_circuits(part) else part
        for part in parts
    ]
    noise = _hash_noise(backend) if terms.is_local else None
    device = former_hash(repr([backend.name, noise, terms.shots, layout, terms.settings]))
    names = {former_hash(f"{former_hash([seed, stable], each)} {device}") for each in PROTOCOLS}
    return sorted(path for name in names for path in folder.glob(f"{name}-*.jsonl"))


def job_keys(
    work: Round, terms: JobTerms, repeats: Counter[str], protocol: int
) -> dict[range, str]:
    """The circuits and the key of each job of a round. ``repeats`` counts the call's rounds."""
    task = work.on_device.task
    names = [parameter.name for parameter in task.inputs + task.weights]
    parts = [former_hash([_describe(task.circuit), names, repr(task.paulis)])]
    parts += [_hash_rows(array, protocol) for request in work.requests for array in request]
    name = former_hash(" ".join(parts))
    repeats[name] += 1
    size = terms.max_executions // terms.executions - 2 * terms.mitigates
    return {
        circuits: f"{former_hash(f'{name} {circuits} {terms.mitigates}')}-{repeats[name]}"
        for circuits in work.split(size)
    }


def _holds_circuits(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _hash_noise(backend: BackendV2) -> str:
    if not isinstance(backend, AerSimulator):
        return former_hash(repr(target_to_data(backend.target)))
    model = backend.options.noise_model
    errors = model.to_dict(serializable=True)["errors"] if model else []
    return former_hash(repr([error | {"id": None} for error in errors]))


def _hash_rows(rows: np.ndarray | QuantumCircuit, protocol: int) -> str:
    if isinstance(rows, QuantumCircuit):
        return former_hash(_describe(rows))
    if rows.dtype == object:
        return former_hash(" ".join(_hash_rows(row, protocol) for row in rows))
    return former_hash(np.ascontiguousarray(rows.round(10) + 0.0), protocol)


def _describe(circuit: QuantumCircuit) -> str:
    lines = []
    for item in circuit.data:
        wires = [circuit.find_bit(bit).index for bit in (*item.qubits, *item.clbits)]
        if item.is_control_flow():
            action = [item.name, *map(_describe, item.operation.blocks)]
        elif not item.is_standard_gate() and item.operation.definition is not None:
            action = [_describe(item.operation.definition)]
        else:
            action = [item.name, *map(str, item.params)]
        lines.append(f"{wires} ({' '.join(action)})")
    return "; ".join(lines)
