"""Mixed input states, where only pure ones can be prepared."""

from collections.abc import Sequence

import numpy as np

from qiskit_qcnn_noise.runner import Request, Runner, Wrapper

_NEGLIGIBLE = 1e-13


class Ensembles(Wrapper):
    """A runner that measures a density matrix as its eigenstates, weighted by their chances."""

    def __init__(self, inner: Runner) -> None:
        super().__init__(inner)
        self.takes_densities = True

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        if requests[0].rows.ndim < 3:
            return self.inner.run(requests)
        pure, mixes = [], []
        for rows, sets in requests:
            chances, states = np.linalg.eigh(rows)
            present = chances > _NEGLIGIBLE
            pure.append(Request(states.mT[present], sets))
            counts = present.sum(axis=1)
            mixes.append((chances[present, None], counts.cumsum() - counts))
        return [
            np.add.reduceat(chances * values, starts, axis=1)
            for values, (chances, starts) in zip(self.inner.run(pure), mixes, strict=True)
        ]
