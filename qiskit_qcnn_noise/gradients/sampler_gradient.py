"""The gradient that plugs into qiskit-machine-learning's ``SamplerQNN``."""

from collections.abc import Sequence
from typing import Any

from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.providers import Options
from qiskit_machine_learning.gradients import BaseSamplerGradient, SamplerGradientResult

from qiskit_qcnn_noise.circuits.chances import Chances
from qiskit_qcnn_noise.circuits.measured_bits import outcome_sources, values_of
from qiskit_qcnn_noise.gradients.batching import Rows, batched_requests, in_order
from qiskit_qcnn_noise.primitives.exact_sampler import ExactSampler
from qiskit_qcnn_noise.primitives.templates import Template
from qiskit_qcnn_noise.simulator import costs

_FLOATS_PER_ENTRY = 12  # of a dict from integers to floats


class AdjointSamplerGradient(BaseSamplerGradient):
    """The exact slope of each outcome's probability, under an `ExactSampler`'s noise.

    Outcomes are numbered as ``SamplerQNN`` numbers them. The sampler's shots play no part.

    Args:
        sampler: An `ExactSampler`.

    Example:
        >>> circuit, angle = QuantumCircuit(1), Parameter("angle")
        >>> _ = circuit.ry(angle, 0), circuit.measure_all()
        >>> job = AdjointSamplerGradient(ExactSampler()).run([circuit], [[1.0]])
        >>> round(job.result().gradients[0][0][1], 3)  # sin(1) / 2
        0.421
    """

    def __init__(self, sampler: ExactSampler) -> None:
        if not isinstance(sampler, ExactSampler):
            raise TypeError(
                f"AdjointSamplerGradient needs an ExactSampler, got {type(sampler).__name__}. "
                "Upstream's ParamShiftSamplerGradient works over any sampler."
            )
        super().__init__(sampler)

    @property
    def sampler(self) -> ExactSampler:
        """Where it evaluates."""
        return self._sampler

    def _run(
        self,
        circuits: Sequence[QuantumCircuit],
        parameter_values: Sequence[Sequence[float]],
        parameters: Sequence[Sequence[Parameter]],
        **options: Any,
    ) -> SamplerGradientResult:
        batches = batched_requests(circuits, [None] * len(circuits), parameter_values, parameters)
        return SamplerGradientResult(
            in_order(batches, [self._gradients(batch) for batch in batches]),
            [{"parameters": wanted} for wanted in parameters],
            Options(**options),
        )

    def _gradients(self, batch: Rows) -> list[list[dict[int, float]]]:
        _, circuit, _, rows, columns = batch
        shape = self.sampler.shape(Template.of(circuit))
        held, measured = outcome_sources(circuit, shape.sources)
        costs.check_outputs(_FLOATS_PER_ENTRY * len(rows) * len(columns) * 2 ** len(measured))
        slopes = self.sampler.jacobians(shape, Chances(measured), rows, columns)
        keys = values_of(held, measured)
        return [[dict(zip(keys, own, strict=True)) for own in row.T.tolist()] for row in slopes]
