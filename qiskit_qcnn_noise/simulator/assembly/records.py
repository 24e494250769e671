"""What all writers of a program share: its two tables, and each part's tape and record."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from qiskit_qcnn_noise.circuits.expressions import Node, operands, uses
from qiskit_qcnn_noise.simulator.kernels import layout as at


class Pool:
    """A growing table in which equal keys share one entry."""

    def __init__(self, dtype: type, reserved: int = 0) -> None:
        self._chunks: list[np.ndarray] = [np.zeros(reserved, dtype)]
        self._dtype, self.length = dtype, reserved
        self._known: dict[Hashable, int] = {}
        self._arrays: dict[int, tuple[int, np.ndarray]] = {}

    def add(self, items: Sequence[float] | np.ndarray, key: Hashable = None) -> int:
        if key is not None and key in self._known:
            return self._known[key]
        start = self._known[key] = self.length
        self._chunks.append(np.asarray(items, self._dtype))
        self.length += len(items)
        return start

    def add_array(self, array: np.ndarray) -> int:
        if id(array) not in self._arrays:  # holding it keeps its id unique
            self._arrays[id(array)] = self.add(array.ravel()), array
        return self._arrays[id(array)][0]

    def finish(self) -> np.ndarray:
        return np.concatenate(self._chunks)


class Tape:
    """A part's registers, and the instructions that fill them."""

    def __init__(self, words: Pool, constants: Pool) -> None:
        self._words, self._constants = words, constants
        self.code: list[int] = []
        self.size = 0
        self._known: dict[Hashable, int] = {}

    def _write(self, key: Hashable, registers: int, kind: int, *arguments: int) -> int:
        self.code += (kind, self.size, *arguments, 0, 0)[: at.TAPE_WORDS]
        self._known[key] = self.size
        self.size += registers
        return self._known[key]

    def _constant(self, value: float) -> int:
        return self._constants.add([value], value)

    def value(self, node: Node) -> int:
        if node in self._known:
            return self._known[node]
        if node[0] == "constant":
            return self._write(node, 1, at.CONSTANT, self._constant(node[1]))
        arguments = [self.value(operand) for operand in operands(node)] * 2 or [node[1], 1]
        return self._write(node, 1, getattr(at, node[0].upper()), *arguments[:2])

    def hoist(self, node: Node) -> None:
        """Compute now what of an expression is the same for all rows."""
        if not uses(node, "input"):
            self.value(node)
        else:
            for operand in operands(node):
                self.hoist(operand)

    def phases(self, terms: tuple[tuple[int, Node, float], ...], size: int) -> int:
        """Cosines and sines of ``size`` phases, each a signed sum of the terms."""
        if (terms, size) in self._known:
            return self._known[terms, size]
        words = [
            word
            for string, node, scale in terms
            for word in (string, self.value(node), self._constant(scale))
        ]
        first = self._words.add(words, tuple(words))
        return self._write((terms, size), 2 * size, at.PHASES, first, first + len(words), size)

    def matrix_gradient(self, weight: int, length: int) -> int:
        """Registers in which the gradient by ``length`` weights adds up."""
        key = ("matrix", weight)
        if key in self._known:
            return self._known[key]
        return self._write(key, length, at.MATRIX, weight, length)


class Writer(ABC):
    """The writer of one part. Its sizes, in vectors, are those of `kernels.layout`."""

    state = footprint = gathered = 1

    def __init__(self, words: Pool, constants: Pool) -> None:
        self._words, self._constants, self._code = words, constants, list[int]()
        self.tape = Tape(words, constants)

    @abstractmethod
    def write(self) -> list[int]:
        """Write the tape and the operations, and return `_record`."""

    def _emit(self, kind: int, where: int = 0, **fields: int) -> None:
        get = fields.get
        self._code += (kind, where, get("outer", 0), get("inner", 0), get("spread", 0))
        self._code += (get("table", 0), get("count", 0), get("data", 0), get("adjoint", 0))

    def _record(
        self, shared: tuple[int, int], first_read: int, first_trained: int, first_variable: int
    ) -> list[int]:
        """The part's record up to KEPT_AT. ``shared`` has the shared tape's words and registers."""
        tape, first = self._words.add(self.tape.code), self._words.add(self._code)
        marks = (0, first_read, len(self._code), first_trained, first_variable)
        return [
            *(tape + mark for mark in (0, shared[0], len(self.tape.code))),
            *(first + mark for mark in marks),
            *(shared[1], self.tape.size, self.state),
        ]


def assemble(writers: Iterable[Callable[[Pool, Pool], Writer]]) -> tuple[np.ndarray, np.ndarray]:
    """Return a program's ``code`` and ``constants``."""
    words, constants = Pool(np.int64, at.HEADER_WORDS), Pool(np.float64)
    header = np.zeros(at.HEADER_WORDS, np.int64)
    records: list[int] = []
    for make in writers:
        writer = make(words, constants)
        records += [*writer.write(), header[at.ALL_FOOTPRINTS]]
        header[at.ALL_FOOTPRINTS] += writer.footprint
        for field, size in (
            (at.MAX_REGISTERS, writer.tape.size),
            (at.MAX_STATE, writer.state),
            (at.MAX_FOOTPRINT, writer.footprint),
            (at.MAX_GATHER, writer.gathered),
        ):
            header[field] = max(header[field], size)
    header[at.FIRST_PART] = words.add(records)
    header[at.END_OF_PARTS] = words.length
    code = words.finish()
    code[: at.HEADER_WORDS] = header
    return code, constants.finish()
