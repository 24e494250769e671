"""A V2 sampler on the exact simulator."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2
from qiskit.providers import Options
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.circuits.chances import Chances
from qiskit_qcnn_noise.circuits.measured_bits import MAX_JOINT_BITS, split_measurements
from qiskit_qcnn_noise.circuits.outcomes import ZStrings
from qiskit_qcnn_noise.noise.report import NoiseReport
from qiskit_qcnn_noise.primitives.distributions import Distribution, Factor
from qiskit_qcnn_noise.primitives.exact_primitive import ExactPrimitive, Shape, cached
from qiskit_qcnn_noise.primitives.finished_job import FinishedJob
from qiskit_qcnn_noise.primitives.pubs import Sampling
from qiskit_qcnn_noise.primitives.sampler_results import BitRoles, SampledData, SampledResult
from qiskit_qcnn_noise.primitives.templates import Template
from qiskit_qcnn_noise.simulator import costs
from qiskit_qcnn_noise.utils.checks import check_count

_FEW_BITS = 4  # so few are not worth a search for independent ones


class ExactSampler(ExactPrimitive, BaseSamplerV2):
    """A V2 sampler that works out the chance of each outcome, under any Aer noise model.

    With shots it draws a ``BitArray`` for each register from those chances. Without, each register
    is a `Distribution`, whose counts are the chances themselves.

    Args:
        noise: An Aer ``NoiseModel`` or a list of them, as they are now: later changes to them
            have no effect.
        default_shots: The shots of a pub that names none. By default results are exact.
        seed: Fixes the whole sequence of draws. Each call gets new ones.
        block_noise: As in `QuantumNetwork`.
        max_error: The most by which a probability may be off, where the sparse method is far
            quicker than exact simulation. By default it is never used.

    Example:
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.x(0), circuit.measure_all()
        >>> ExactSampler().run([circuit]).result()[0].data.meas.get_counts()
        {'01': 1.0}
        >>> ExactSampler().run([circuit], shots=100).result()[0].data.meas.get_counts()
        {'01': 100}
    """

    _split = staticmethod(split_measurements)

    def __init__(
        self,
        noise: NoiseModel | list[NoiseModel] | None = None,
        *,
        default_shots: int | None = None,
        seed: Any = None,
        block_noise: str = "gates",
        max_error: float = 0.0,
    ) -> None:
        super().__init__(noise, block_noise, max_error)
        shots = None if default_shots is None else check_count("default_shots", default_shots)
        self.options, self._rng = Options(default_shots=shots), np.random.default_rng(seed)

    @property
    def default_shots(self) -> int | None:
        """The shots of a pub that names none, or None for exact results."""
        return self.options.default_shots

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> FinishedJob:
        """Sample each pub. Pubs of one circuit shape run together."""
        shots = self.default_shots if shots is None else shots
        shots = None if shots is None else check_count("shots", shots)
        pubs = [Sampling.of(pub, shots) for pub in pubs]
        alike: dict[Shape, dict[int, np.ndarray]] = defaultdict(dict)
        for index, (shape, rows) in enumerate(self._shapes_and_rows(pub[:2] for pub in pubs)):
            alike[shape][index] = rows
        results: list[Any] = [None] * len(pubs)
        roles: dict[int, BitRoles] = {}
        for shape, tables in alike.items():
            factors, end = self._factors(shape, list(tables.values())), 0
            for index, rows in tables.items():
                pub, start, end = pubs[index], end, end + len(rows)
                if id(pub.circuit) not in roles:
                    roles[id(pub.circuit)] = BitRoles(pub.circuit, shape.sources)
                own = [Factor(sources, chances[start:end]) for sources, chances in factors]
                results[index] = self._result(pub, own, roles[id(pub.circuit)])
        return FinishedJob(results)

    def noise_report(self, circuit: QuantumCircuit) -> NoiseReport:
        """Which gates and measurements of a circuit get which noise."""
        shape = self.shape(Template.of(circuit, keep_angles=True))
        if not shape.sources:
            raise ValueError("The circuit measures nothing. Add measurements, as by measure_all().")
        return self._report(shape, self._strings(shape))

    def _strings(self, shape: Shape) -> ZStrings:
        return cached(shape.made, ZStrings, lambda: ZStrings(self._independent_groups(shape)))

    def _independent_groups(self, shape: Shape) -> tuple[tuple[int, ...], ...]:
        sources = tuple(shape.sources[bit] for bit in sorted(shape.sources))
        groups: tuple[tuple[int, ...], ...] = (sources,)
        if len(sources) > _FEW_BITS and not shape.must_share.any():
            task = shape.task(shape.must_share, ZStrings(tuple(zip(sources))))
            found = self._simulation(task).compile(task).independent_strings()
            groups = tuple(tuple(sources[index] for index in group) for group in found)
        if (widest := max(map(len, groups))) > MAX_JOINT_BITS:
            raise costs.TooLargeError(
                f"{widest} measured bits depend on each other, and the limit is {MAX_JOINT_BITS}. "
                "Measure fewer qubits, or use ExactEstimator."
            )
        return groups

    def _factors(self, shape: Shape, tables: list[np.ndarray]) -> list[Factor]:
        if not shape.sources:
            warnings.warn(
                "A circuit measures nothing, so its result holds no outcome.", stacklevel=3
            )
            return []
        strings = self._strings(shape)
        costs.check_outputs(3 * len(strings) * sum(map(len, tables)))
        values = self._values(shape, strings, tables)
        return [
            Factor(group, Chances(group).combine(values[:, columns]).clip(0, 1))
            for group, columns in zip(strings.groups, strings.columns, strict=True)
        ]

    def _result(self, pub: Sampling, factors: list[Factor], roles: BitRoles) -> SampledResult:
        bits = Distribution(factors, roles.held, pub.shape)
        metadata = {"shots": pub.shots, "circuit_metadata": pub.circuit.metadata}
        found = bits if pub.shots is None else bits.draw(pub.shots, self._rng)
        return SampledResult(SampledData(found, roles), metadata)
