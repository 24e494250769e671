"""How qubits decay as time passes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Relaxation(NamedTuple):
    """Each qubit's T1 and T2, the length of a ``dt``, and each qubit's chance of 1 at rest."""

    t1s: Sequence[float]
    t2s: Sequence[float]
    dt: float | None
    populations: Sequence[float]

    def matrix(self, qubit: int, seconds: float) -> np.ndarray:
        """The channel of a qubit that is left alone for so long."""
        if qubit >= len(self.t1s):
            raise ValueError(f"The noise model has no T1 and T2 for a delay on qubit {qubit}.")
        kept, coherent = (math.exp(-seconds / times[qubit]) for times in (self.t1s, self.t2s))
        matrix = np.diag([1.0, coherent, coherent, kept])
        matrix[3, 0] = (1 - kept) * (1 - 2 * self.populations[qubit])
        return matrix
