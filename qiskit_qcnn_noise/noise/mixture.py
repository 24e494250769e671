"""Sorts what a user passes as ``noise=`` by where it acts."""

from typing import Any, NamedTuple

import numpy as np
from qiskit_aer.noise import NoiseModel

from qiskit_qcnn_noise.noise.injectors import (
    AdversarialNoise,
    DepolarizingNoise,
    GaussianNoise,
    OutputNoise,
)


class Mixture(NamedTuple):
    """Noise in the circuit, on its outputs (in the order given), and on its input."""

    models: tuple[NoiseModel, ...]
    on_outputs: tuple[OutputNoise, ...]
    adversary: AdversarialNoise | None

    @classmethod
    def of(cls, noise: Any) -> Mixture:
        items = noise if isinstance(noise, list | tuple) else [noise]
        for item in items:
            if not isinstance(item, NoiseModel | OutputNoise | AdversarialNoise | None):
                raise TypeError(
                    "noise takes GaussianNoise, DepolarizingNoise, another OutputNoise, "
                    f"AdversarialNoise, an Aer NoiseModel or a list of them, got {item!r}."
                )
        adversaries = [item for item in items if isinstance(item, AdversarialNoise)]
        if len(adversaries) > 1:
            raise ValueError("noise holds more than one AdversarialNoise; add their budgets up.")
        return cls(
            tuple(item for item in items if isinstance(item, NoiseModel)),
            tuple(item for item in items if isinstance(item, OutputNoise)),
            adversaries[0] if adversaries else None,
        )

    @property
    def attack(self) -> AdversarialNoise | None:
        """The adversary, unless its budget is 0 and so changes nothing."""
        return self.adversary if self.adversary and self.adversary.budget else None

    @property
    def sigma(self) -> float:
        """That of all Gaussian noise together."""
        sigmas = [item.sigma for item in self.on_outputs if isinstance(item, GaussianNoise)]
        return float(np.linalg.norm(sigmas))

    def scatter(self, width: int) -> float:
        """That of a value, under all noise on the outputs together."""
        return float(np.linalg.norm([item.scatter(width) for item in self.on_outputs]))

    @property
    def shrinkage(self) -> float:
        """The factor by which noise on the outputs scales their mean."""
        factors = [1 - item.p for item in self.on_outputs if isinstance(item, DepolarizingNoise)]
        return float(np.prod(factors))

    def disturb(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Apply the noise on outputs to the values of Pauli strings."""
        for item in self.on_outputs:
            values = item.apply(values, rng)
        return values
