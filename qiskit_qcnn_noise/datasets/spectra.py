"""Ground and thermal states of one Hamiltonian, sector by sector.

Coefficients come in units in which the largest is about 1.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs, solve
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, cg, eigsh

from qiskit_qcnn_noise.datasets.sectors import Sectors

LANCZOS_VECTORS = 20
_MOST_DENSE = 512  # up to this size a block is quicker as an array
_MOST_RESTARTS = 2000
_TIE = 1e-10  # energies this close count as equal, and the earlier sector keeps the state
_AGREEMENT = 1e-6  # of two Lanczos runs that have found the same state


def ground_state(sectors: Sectors, coefficients: np.ndarray) -> tuple[np.ndarray, bool]:
    """The ground state, and whether it is the only one in its sector."""
    search = _dense_search if sectors.size <= _MOST_DENSE else _sparse_search
    vector, sector, unique = search(sectors, coefficients)
    state = sectors.expand(vector, sector)
    sizes = np.abs(state)
    first = np.argmax(sizes > 0.01 * sizes.max())  # rounding decides which is the very largest
    return state * (sizes[first] / state[first]), unique


def thermal_states(
    sectors: Sectors, coefficients: np.ndarray, temperatures: np.ndarray
) -> Iterator[np.ndarray]:
    """The Gibbs state at each temperature, from one diagonalisation."""
    spectra = [
        eigh(sectors.dense_block(coefficients, sector), overwrite_a=True, driver="evd")
        for sector in range(sectors.count)
    ]
    excess = np.concatenate([levels for levels, _ in spectra])
    excess -= excess.min()
    states = np.concatenate([sectors.expand(v.T, sector) for sector, (_, v) in enumerate(spectra)])
    for temperature in temperatures:
        # Below the tie, rounding would share the weight among degenerate levels.
        weights = np.exp(-excess / temperature) if temperature > _TIE else 1.0 * (excess < _TIE)
        kept = weights > 1e-20
        roots = states[kept] * np.sqrt(weights[kept] / weights.sum())[:, None]
        yield roots.T @ roots.conj()


def curvature(
    sectors: Sectors, coefficients: np.ndarray, direction: np.ndarray, state: np.ndarray
) -> float:
    """Minus the second derivative of a real ground state's energy, as the coefficients move.

    It is exact, by second-order perturbation theory.
    """
    vector, sector = sectors.locate(state)
    push = sectors.block(direction, sector) @ vector
    push -= (vector @ push) * vector
    dense = sectors.size <= _MOST_DENSE
    block = (sectors.dense_block if dense else sectors.block)(coefficients, sector)
    energy = vector @ (block @ vector)
    # Lifting the ground state makes the block minus its energy invertible.
    if dense:
        block.flat[:: sectors.size + 1] -= energy
        return 2 * push @ solve(block + np.outer(vector, vector), push, assume_a="sym")
    lifted = LinearOperator(
        block.shape, lambda v: block @ v - energy * v + (vector @ v) * vector, dtype=float
    )
    response, failed = cg(lifted, push, rtol=1e-10)
    if failed:
        raise RuntimeError("The curvature did not converge: the ground state is degenerate.")
    return 2 * push @ response


def _candidates(sectors: Sectors, coefficients: np.ndarray) -> Iterator[tuple[int, float]]:
    """The sectors that may hold the ground state, each with a floor under its levels."""
    means, spread = sectors.bounds(coefficients)
    for sector in np.flatnonzero(means - spread <= means.min() + _TIE).tolist():
        yield sector, means[sector] - spread


def _dense_search(sectors: Sectors, coefficients: np.ndarray) -> tuple[np.ndarray, int, bool]:
    def lies_above(block: np.ndarray, energy: float) -> bool:
        """Cholesky, far cheaper than diagonalising, fails just where there is a lower level."""
        block.flat[:: sectors.size + 1] -= energy
        return not get_lapack_funcs("potrf", [block])(block, overwrite_a=True, clean=False)[1]

    to_beat = np.inf
    for sector, floor in _candidates(sectors, coefficients):
        if floor >= to_beat or (
            to_beat < np.inf and lies_above(sectors.dense_block(coefficients, sector), to_beat)
        ):
            continue
        block, two_lowest = sectors.dense_block(coefficients, sector), (0, min(1, sectors.size - 1))
        levels, vectors = eigh(block, subset_by_index=two_lowest, check_finite=False)
        best, to_beat = sector, levels[0] - _TIE
    return vectors[:, 0], best, bool((levels[1:] > levels[0] + _TIE).all())


def _sparse_search(sectors: Sectors, coefficients: np.ndarray) -> tuple[np.ndarray, int, bool]:
    to_beat = np.inf
    for sector, floor in _candidates(sectors, coefficients):
        if floor < to_beat:
            energy, found = _lanczos(sectors, coefficients, sector, seed=0)
            if energy < to_beat:
                vector, best, to_beat = found, sector, energy - _TIE
    # One run sees a degenerate level as one state. A run from elsewhere ends in another.
    _, again = _lanczos(sectors, coefficients, best, seed=1)
    return vector, best, bool(np.linalg.norm(again - np.vdot(vector, again) * vector) < _AGREEMENT)


def _lanczos(
    sectors: Sectors, coefficients: np.ndarray, sector: int, seed: int
) -> tuple[float, np.ndarray]:
    """The lowest level, from a random start: a neighbour's state may have no overlap with it."""
    block, rng = sectors.block(coefficients, sector), np.random.default_rng(seed)
    shift = np.abs(coefficients).sum() + 1  # ARPACK overlooks a level at zero
    shifted = LinearOperator(block.shape, lambda v: block @ v - shift * v, dtype=block.dtype)
    start = rng.normal(size=sectors.size).astype(block.dtype)
    try:
        levels, vectors = eigsh(
            shifted, 1, which="SA", v0=start, ncv=LANCZOS_VECTORS, maxiter=_MOST_RESTARTS, rng=rng
        )
    except ArpackNoConvergence as error:
        raise RuntimeError(
            "Lanczos did not converge: many levels lie almost at the ground energy. Strengthen "
            "the weak terms that split them."
        ) from error
    return levels[0] + shift, vectors[:, 0]
