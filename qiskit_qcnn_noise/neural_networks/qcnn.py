"""The quantum convolutional neural network of Fan, Lau and Kwek."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit

from qiskit_qcnn_noise.ansatzes.qcnn import (
    Parts,
    count_weights,
    default_pool_size,
    is_built_in,
    qcnn_circuit,
    read_grid,
)
from qiskit_qcnn_noise.circuits.observables import PauliSums, Sums
from qiskit_qcnn_noise.circuits.outcomes import ZStrings
from qiskit_qcnn_noise.circuits.raw_vector import RawVector
from qiskit_qcnn_noise.circuits.steps import unshared
from qiskit_qcnn_noise.circuits.task import PauliTerm, Task
from qiskit_qcnn_noise.neural_networks.heads import DenseHead
from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.storage import describe
from qiskit_qcnn_noise.utils.checks import check_choice, check_count, check_positive

type Encoding = str | QuantumCircuit | Sequence[QuantumCircuit | None]

ONE_PAULI = ("x", "z")
"""The readouts that have a single value."""
READOUTS = (*ONE_PAULI, "outcomes", "all")

MAX_READ_QUBITS = 16
_MAX_LISTED_QUBITS = 5  # listed strings can be evolved once for all rows, which pays under noise


class QCNN(QuantumNetwork):
    """A network of convolutions, pooling and a last block, which reads X on the middle kept qubit.

    A row is a state: amplitudes, which are normalised, a ``Statevector``, a circuit that
    prepares it, a ``DensityMatrix``, or a complex square matrix. For complex amplitudes, a slope
    by the input is d/dRe + i d/dIm.

    A stage is a convolution and then pooling. There are as many as a list of parts has entries,
    and without a list they go on until at most four qubits remain.

    Args:
        num_qubits: The width. ``grid`` or an ``encoding`` circuit may say it instead.
        pool_size: How many qubits are pooled into one. By default 2, or a pooling circuit's width.
        encoding: ``"amplitude"``; ``"angle"`` for rows of one RY angle a qubit; or a circuit whose
            parameters a row fills in. A list encodes again before each stage, except at a None.
        blocks: ``"su"`` for SU(N) blocks, ``"two_qubit"`` for a template of rotations, a name of
            `qcnn_part`, a circuit, or a list of one for each stage. A circuit acts on every window
            of a ring, with one set of weights a stage.
        pooling: ``"controlled"`` gates, ``"measured"`` qubits and ``if_test``, a name of
            `qcnn_part`, a circuit, or a list of one for each stage. Of a circuit's ``k`` qubits,
            the one at ``k // 2`` is kept.
        grid: The rows and columns of a rectangle of qubits, numbered row by row, on which windows
            and pooling are laid out in two dimensions. Its edges are open.
        readout: ``"x"`` or ``"z"``; ``"outcomes"`` for every Z string on the kept qubits; or
            ``"all"`` for those on all qubits, the pooled ones too. The strings are linear in the
            outcomes' probabilities, and come from the same shots.
        num_outputs: Put a dense head with so many outputs after the readout.
        bias: Give that head a bias.
        gain: Multiplies that head's matrix. The strings of many qubits are small, so the matrix
            must grow large, and with a gain it does so as fast as the circuit learns.
        **options: Those of `QuantumNetwork`.

    Attributes:
        kept: The qubits that remain after pooling.

    Example:
        >>> network = QCNN(8, blocks=["hur_9"] * 3, pooling="hur", readout="z")
        >>> network.num_weights, network.kept
        (51, (7,))
    """

    def __init__(
        self,
        num_qubits: int | None = None,
        pool_size: int | None = None,
        *,
        encoding: Encoding = "amplitude",
        blocks: Parts = "su",
        pooling: Parts = "controlled",
        grid: tuple[int, int] | None = None,
        readout: str = "x",
        num_outputs: int | None = None,
        bias: bool = False,
        gain: float = 1.0,
        **options: Any,
    ) -> None:
        own = None if isinstance(encoding, str) else first_encoding(encoding)
        if num_qubits is None:
            num_qubits = own.num_qubits if own is not None else grid and prod(read_grid(grid))
        self.pool_size = default_pool_size(pooling) if pool_size is None else pool_size
        least = check_count("pool_size", self.pool_size, 2)
        least += own is None and is_built_in(blocks, pooling, grid)  # the first layer is wider
        width = check_count(f"With pool_size={self.pool_size}, num_qubits", num_qubits, least)
        inputs, encoders = _encoders(encoding, width)
        circuit, weights, self.kept = qcnn_circuit(
            width, self.pool_size, blocks, pooling, grid, encoders
        )
        sums = _readout(readout, self.kept, width)
        task = Task(circuit, inputs, weights, sums.paulis, encoders is None)
        super().__init__([(task, sums)], num_outputs, bias, **options)
        if check_positive("gain", gain) != 1:
            if num_outputs is None:
                raise ValueError(f"gain={gain} would have no effect: it needs num_outputs.")
            self.head = _HeadWithGain(sums.count, num_outputs, bool(bias), gain)

    @staticmethod
    def fewest_weights(design: dict[str, Any]) -> int:
        width, pool_size = design.get("num_qubits", 0), design.get("pool_size", 0)
        blocks, pooling = design.get("blocks", "su"), design.get("pooling", "controlled")
        is_counted = is_built_in(blocks, pooling, design.get("grid")) and 1 < pool_size < width
        if not is_counted or isinstance(design.get("encoding"), list | tuple):
            return 0
        return count_weights(width, pool_size, blocks)


def first_encoding(encoding: Any) -> QuantumCircuit:
    """Check an encoding that is no name, and return the circuit that it starts with."""
    first, *later = encoding if isinstance(encoding, list | tuple) and encoding else [encoding]
    for part in [first, *(each for each in later if each is not None)]:
        if not (isinstance(part, QuantumCircuit) and part.num_parameters):
            raise ValueError(
                "encoding must be a name, a QuantumCircuit with parameters, or a list of such "
                f"circuits; got {describe(part)}."
            )
        if RawVector.find(part, tuple(part.parameters)):
            raise ValueError("For a raw_feature_vector, pass encoding='amplitude' instead.")
        if part.num_parameters != first.num_parameters:
            raise ValueError(
                f"Each encoding takes the same row, but one has {first.num_parameters} parameters "
                f"and another {part.num_parameters}."
            )
    return first


def _encoders(encoding: Any, width: int) -> tuple[tuple[Parameter, ...], Any]:
    """A row's parameters, and the encoding in terms of them. States have neither."""
    if isinstance(encoding, str):
        if check_choice("encoding", encoding, ("amplitude", "angle")) == "amplitude":
            return (), None
        layer, angles = QuantumCircuit(width), ParameterVector("x", width)
        for qubit, angle in enumerate(angles):
            layer.ry(angle, qubit)
        return tuple(angles), layer
    inputs = tuple(ParameterVector("x", first_encoding(encoding).num_parameters))

    def filled(part: QuantumCircuit | None) -> QuantumCircuit | None:
        return None if part is None else unshared(part).assign_parameters(inputs)

    is_listed = isinstance(encoding, list | tuple)
    return inputs, list(map(filled, encoding)) if is_listed else filled(encoding)


def _readout(name: str, kept: tuple[int, ...], width: int) -> Sums:
    if check_choice("readout", name, READOUTS) in ONE_PAULI:
        return PauliSums([{((kept[len(kept) // 2], name.upper()),): 1.0}])
    read = tuple(range(width)) if name == "all" else kept
    if len(read) > MAX_READ_QUBITS:
        cause = "in the network. Use 'outcomes'" if name == "all" else "kept. Lower pool_size"
        raise ValueError(
            f"readout={name!r} reads at most {MAX_READ_QUBITS} qubits, but {len(read)} are {cause}."
        )
    strings = ZStrings((read,))
    if name == "all" and width > _MAX_LISTED_QUBITS:
        return _Unlisted(strings)
    return PauliSums([{pauli: 1.0} for pauli in strings])


class _Unlisted:
    """The values of strings as they are, without a list of them."""

    def __init__(self, paulis: Sequence[PauliTerm]) -> None:
        self.paulis, self.count = paulis, len(paulis)

    def combine(self, values: np.ndarray) -> np.ndarray:
        return values

    def pull_back(self, by_sums: np.ndarray) -> np.ndarray:
        return by_sums


class _HeadWithGain(DenseHead):
    """A dense head whose matrix is its weights times a factor."""

    def __init__(self, num_features: int, num_outputs: int, bias: bool, gain: float) -> None:
        super().__init__(num_features, num_outputs, bias)
        self._gains = np.where(np.arange(self.num_weights) < self.matrix_size, gain, 1.0)

    def matrix(self, weights: np.ndarray) -> np.ndarray:
        return super().matrix(self._gains * weights)

    def pull_back(
        self, features: np.ndarray, weights: np.ndarray, by_outputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        by_features, by_weights = super().pull_back(features, weights, by_outputs)
        return by_features, self._gains * by_weights

    def jacobian(self, features: np.ndarray) -> np.ndarray:
        return self._gains * super().jacobian(features)
