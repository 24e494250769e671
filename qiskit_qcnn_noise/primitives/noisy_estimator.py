"""Noise on the outputs of any V2 estimator."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.primitives import BaseEstimatorV2

from qiskit_qcnn_noise.circuits.observables import to_operator
from qiskit_qcnn_noise.noise.injectors import OutputNoise
from qiskit_qcnn_noise.noise.mixture import Mixture
from qiskit_qcnn_noise.primitives.finished_job import FinishedJob
from qiskit_qcnn_noise.primitives.pubs import PubReader, parameter_rows, pub_result


class NoisyEstimator(BaseEstimatorV2):
    """A V2 estimator that measures each Pauli string with another one, and disturbs its value.

    Identity terms are left alone. ``stds`` holds the scatter of both estimators together.

    Args:
        estimator: Any V2 estimator.
        noise: `GaussianNoise`, `DepolarizingNoise`, or a list of them.
        seed: Fixes the whole sequence of draws; each call gets fresh ones.
    """

    def __init__(
        self,
        estimator: BaseEstimatorV2,
        noise: OutputNoise | list[OutputNoise],
        seed: int | np.random.Generator | None = None,
    ) -> None:
        self.estimator, self.noise = estimator, Mixture.of(noise)
        if self.noise.models or self.noise.adversary:
            raise ValueError(
                "NoisyEstimator adds GaussianNoise and DepolarizingNoise. For an Aer noise model, "
                "use ExactEstimator(noise)."
            )
        self._rng = np.random.default_rng(seed)

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> FinishedJob:
        """Estimate each pub."""
        reader = PubReader(pubs, precision)
        inner = [
            (
                pub.circuit,
                [to_operator({p: 1.0}, pub.circuit.num_qubits) for p in reader.sums(pub).paulis],
                parameter_rows(pub)[:, None, :],
                pub.precision,
            )
            for pub in reader.pubs
        ]
        results = []
        for pub, measured in zip(reader.pubs, self.estimator.run(inner).result(), strict=True):
            sums, shape = reader.sums(pub), (pub.parameter_values.size, -1)
            values = self.noise.disturb(measured.data.evs.reshape(shape), self._rng)
            own = self.noise.shrinkage * measured.data.stds.reshape(shape)
            stds = np.sqrt(sums.variances(own**2 + self.noise.scatter(own.shape[1]) ** 2))
            results.append(pub_result(pub, sums.combine(values), stds))
        return FinishedJob(results)
