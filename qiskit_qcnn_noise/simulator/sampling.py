"""Finite shots. Pauli strings that are read from the same shots get their true correlations."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from qiskit.quantum_info import Operator

from qiskit_qcnn_noise.circuits.outcomes import ZStrings, chances_of, draw_counts, walsh
from qiskit_qcnn_noise.circuits.task import PauliTerm, basis_change, measurement_groups
from qiskit_qcnn_noise.runner import PullBack, Request, Wrapper
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.simulator.assembly.program import Program
from qiskit_qcnn_noise.simulator.assembly.writer import Wiring
from qiskit_qcnn_noise.simulator.matrices import unitary
from qiskit_qcnn_noise.simulator.operations import Fixed, Part, Read
from qiskit_qcnn_noise.simulator.simulator import CompiledTask, Simulator
from qiskit_qcnn_noise.utils.progress import tracked

MAX_SAMPLED_QUBITS = {False: 16, True: 10}
"""The widest register, pure and mixed, whose outcomes are drawn exactly."""

_MAX_SHIFTED_QUBITS = 5  # the same for the many draws at the shifted weights of a gradient
_SHOTS_FOR_NORMAL = 100  # with fewer, rounding a normal draw to counts would show
_COVARIANCE_ERROR = 0.01  # what the sparse method may leave in a product of two strings
_FEW_GENERATORS = 4  # so few are sampled at any width; for more, amplitudes are the quicker way


def _times(first: PauliTerm, second: PauliTerm) -> PauliTerm:
    """The product of two strings that agree wherever they overlap."""
    return tuple(sorted(set(first) ^ set(second)))


class _Outcomes:
    """A sampler of joint outcomes, from a simulator of all products of a few strings."""

    def __init__(self, simulator: Simulator, members: list[int] | slice) -> None:
        self._simulator, self._members, count = simulator, members, len(simulator.paulis)
        self._walsh, self.floats = walsh(count.bit_length()), count + 1

    def sample(self, request: Request, shots: int, rng: np.random.Generator) -> np.ndarray:
        counts = draw_counts(chances_of(self._simulator.run([request])[0]), shots, rng)
        return self._walsh.apply(counts)[..., self._members] / shots


class _Amplitudes:
    """A sampler of whole bit strings from a pure state."""

    def __init__(self, compiled: CompiledTask, part: Part, letters: dict[int, str]) -> None:
        turns = [Fixed((q,), unitary(Operator(basis_change(s)).data)) for q, s in letters.items()]
        turned = part._replace(operations=(*part.operations, *turns))
        self._compiled, self.floats = compiled, 2 * 2 ** len(part.qubits)
        weights = len(compiled.task.weights)
        self._programs = {
            real: Program([turned], [Wiring(real_rows=real, state_column=0)], weights, self.floats)
            for real in (False, True)
        }
        masks = [sum(1 << part.qubits.index(qubit) for qubit, _ in r.pauli) for r in part.reads]
        self._signs = (-1.0) ** np.bitwise_count(np.arange(self.floats // 2)[:, None] & masks)

    def sample(self, request: Request, shots: int, rng: np.random.Generator) -> np.ndarray:
        rows, wiring = self._compiled.wire(request.rows)
        squares = self._programs[wiring.real_rows].values(rows, request.sets.dense()) ** 2
        return draw_counts(squares[..., ::2] + squares[..., 1::2], shots, rng) @ self._signs / shots


class _Normal:
    """A normal law with their covariance, which is zero for cones that do not meet."""

    def __init__(self, compiled: CompiledTask, members: list[PauliTerm]) -> None:
        cones_at: dict[int, list[int]] = defaultdict(list)
        for index, pauli in enumerate(members):
            for qubit in compiled.cones.part([Read(0, pauli)]).qubits:
                cones_at[qubit].append(index)
        pairs = sorted({pair for found in cones_at.values() for pair in combinations(found, 2)})
        self._count = len(members)
        self._columns = {pair: self._count + index for index, pair in enumerate(pairs)}
        products = [_times(members[first], members[second]) for first, second in pairs]
        self._simulators = [Simulator(compiled, members)]
        self._simulators += [Simulator(compiled, products, _COVARIANCE_ERROR)] if pairs else []
        self.floats = 2 * (self._count + len(pairs))

    def sample(self, request: Request, shots: int, rng: np.random.Generator) -> np.ndarray:
        values = np.concatenate([each.run([request])[0].T for each in self._simulators]).mT.copy()
        means = values[: self._count]
        # A sparse Cholesky factorisation of all rows at once; below[j][i] is entry (i, j).
        below = [{index: 1 - mean**2} for index, mean in enumerate(means)]
        for (first, second), column in self._columns.items():
            below[first][second] = values[column] - means[first] * means[second]
        noise = np.zeros_like(means)
        for index, entries in enumerate(below):
            pivot = entries[index]
            scale = np.where(pivot > 1e-12, 1 / np.sqrt(np.maximum(pivot, 1e-12)), 0)
            # No entry takes more than is left of its row's variance, even if a covariance is off.
            limits = {row: np.sqrt(np.maximum(below[row][row], 0)) for row in entries}
            factor = {row: np.clip(entries[row] * scale, -top, top) for row, top in limits.items()}
            draw = rng.standard_normal(pivot.shape)
            for row, entry in factor.items():
                noise[row] += entry * draw
                for later in (other for other in factor if other >= row > index):
                    below[row][later] = below[row].get(later, 0.0) - entry * factor[later]
        counts = np.clip(np.rint(shots * (1 + means + noise / np.sqrt(shots)) / 2), 0, shots)
        return np.moveaxis(2 * counts / shots - 1, 0, -1)


def _all_products(members: list[PauliTerm], most_generators: int) -> list[PauliTerm] | None:
    """Every product of the members; bit ``i`` of an index says whether generator ``i`` is in."""
    products: dict[PauliTerm, None] = {(): None}
    for member in members:
        if member not in products:
            if len(products) == 2**most_generators:
                return None
            products |= dict.fromkeys([_times(product, member) for product in products])
    return list(products)


class Shots(Wrapper):
    """A runner that estimates a simulator's Pauli strings from shots, drawn from ``rng``."""

    def __init__(self, inner: Simulator, shots: int, rng: np.random.Generator) -> None:
        super().__init__(inner)
        self.is_exact, self.scatter = False, shots**-0.5
        self.note = f"Each value is estimated from {shots:,} shots."
        self._shots, self._rng, self._simulator = shots, rng, inner
        self._count = len(inner.paulis)
        self._groups = {(False, False): self._samplers(False, False)}

    def _samplers(self, densities: bool, shifted: bool) -> list[tuple[list[int] | slice, Any]]:
        paulis = self._simulator.paulis
        if isinstance(paulis, ZStrings) and len(paulis.groups) == 1:
            return [(slice(None), _Outcomes(self._simulator, slice(1, None)))]
        return [
            (columns, self._sampler(letters, [paulis[i] for i in columns], densities, shifted))
            for letters, columns in measurement_groups(paulis)
        ]

    def _sampler(
        self, letters: dict[int, str], members: list[PauliTerm], densities: bool, shifted: bool
    ) -> _Outcomes | _Amplitudes | _Normal:
        compiled = self._simulator.compiled
        part = compiled.cones.part([Read(*read) for read in enumerate(members)])
        part = part._replace(mixed=part.mixed or densities)
        widest = MAX_SAMPLED_QUBITS[part.mixed]
        if shifted and len(members) <= len(part.qubits):  # far fewer pairs than outcomes
            widest = _MAX_SHIFTED_QUBITS
        is_wide = len(part.qubits) > widest
        most = widest if part.mixed and not is_wide else _FEW_GENERATORS
        if is_wide:  # members that are most of their group are fewer than their pairs
            most = max(most, len(members).bit_length())
        if products := _all_products(members, most):
            columns = {product: column for column, product in enumerate(products)}
            return _Outcomes(Simulator(compiled, products[1:]), [columns[m] for m in members])
        if is_wide:
            compiled.report.note(
                f"The {len(part.qubits)} qubits are too many to sample{' in a gradient' * shifted},"
                " so shot noise is drawn from a normal law with their covariance."
            )
            return _Normal(compiled, members)
        return _Amplitudes(compiled, part, letters)

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        answers = []
        shifted = self._shots >= _SHOTS_FOR_NORMAL and any(len(sets) > 1 for _, sets in requests)
        for rows, weight_sets in requests:
            values = np.empty((len(weight_sets), len(rows), self._count))
            if (kind := (rows.ndim == 3, shifted)) not in self._groups:
                self._groups[kind] = self._samplers(*kind)
            for columns, sampler in self._groups[kind]:
                for sets in tracked(costs.chunks(len(weight_sets), sampler.floats)):
                    floats_per_row = sampler.floats * (sets.stop - sets.start)
                    for chunk in tracked(costs.chunks(len(rows), floats_per_row)):
                        request = Request(rows[chunk], weight_sets[sets])
                        values[sets, chunk, columns] = sampler.sample(
                            request, self._shots, self._rng
                        )
            answers.append(values)
        return answers

    def vjp(
        self, rows: np.ndarray, weights: np.ndarray, per_row: bool = False, wants_rows: bool = False
    ) -> tuple[np.ndarray, PullBack]:
        return self.values(rows, weights), self.inner.vjp(rows, weights, per_row, wants_rows)[1]
