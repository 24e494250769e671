"""Upstream asks for gradients row by row. These are its requests in batches."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit


class Rows(NamedTuple):
    """Requests that differ only in their values.

    Attributes:
        members: Their positions among all requests.
        columns: The parameters to differentiate by, as columns of ``values``.
    """

    members: list[int]
    circuit: QuantumCircuit
    observable: Any
    values: np.ndarray
    columns: list[int]


def batched_requests(
    circuits: Sequence[QuantumCircuit],
    observables: Sequence[Any],
    parameter_values: Sequence[Sequence[float]],
    parameters: Sequence[Sequence[Parameter]],
) -> list[Rows]:
    """Gather the arguments of a gradient's ``run``."""
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for index, (circuit, observable) in enumerate(zip(circuits, observables, strict=True)):
        groups[id(circuit), id(observable), *parameters[index]].append(index)
    batches = []
    for members in groups.values():
        circuit, first = circuits[members[0]], members[0]
        positions = {parameter: i for i, parameter in enumerate(circuit.parameters)}
        values = np.array([parameter_values[index] for index in members], float)
        columns = [positions[parameter] for parameter in parameters[first]]
        batches.append(Rows(members, circuit, observables[first], values, columns))
    return batches


def in_order(batches: list[Rows], answers: Sequence[Any]) -> list[Any]:
    """Each request's answer, from those of each batch."""
    found: dict[int, Any] = {}
    for batch, own in zip(batches, answers, strict=True):
        found.update(zip(batch.members, own, strict=True))
    return [found[index] for index in range(len(found))]
