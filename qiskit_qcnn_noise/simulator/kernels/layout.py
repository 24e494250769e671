"""The format of a program: one table of integers, ``code``, and one of floats, ``constants``.

A program is a list of parts, each a small circuit of its own. A part has a tape, which computes
angles into registers, and operations, which act on a real vector: the amplitudes (real and
imaginary parts alternating), or a density matrix's Pauli coefficients. Each number is a SIMD
vector over one tile of rows. Parts, tape instructions and operations are records in ``code``.
"""

from typing import NamedTuple

from qiskit_qcnn_noise.simulator.kernels.simd import Ptr

# The header of ``code``: where the parts are, and the scratch space of the largest, in vectors.
FIRST_PART, END_OF_PARTS, MAX_REGISTERS, MAX_STATE, MAX_FOOTPRINT, ALL_FOOTPRINTS, MAX_GATHER = (
    range(7)
)
HEADER_WORDS = 7

# A part. The tape up to ROW_TAPE is the same for all rows, and runs once for many tiles.
# The backward pass stops at FIRST_TRAINED, or at FIRST_VARIABLE if the rows' gradient is wanted.
# A footprint is a state and its checkpoints; KEPT_AT locates this part's among all of them.
SHARED_TAPE, ROW_TAPE, END_OF_TAPE, FIRST_OP, FIRST_READ, END_OF_OPS = range(6)
FIRST_TRAINED, FIRST_VARIABLE, SHARED_REGISTERS, REGISTERS, STATE, KEPT_AT = range(6, 12)
PART_WORDS = 12

# A tape instruction is (kind, register written, and three arguments).
KIND, TARGET, LEFT, RIGHT, EXTRA = range(5)
TAPE_WORDS = 5
INPUT, WEIGHT, CONSTANT, ADD, SUBTRACT, MULTIPLY, PHASES, MATRIX = range(8)
DIVIDE, POWER, SIN, COS, TAN, ASIN, ACOS, ATAN, EXP, LOG, ABS, SIGN = range(8, 20)

# An operation. It acts at AT + outer + inner + spread[i], for every subset of the bit masks OUTER
# and INNER, and for the COUNT entries i of its TABLE. DATA is a register, constant or column.
AT, OUTER, INNER, SPREAD, TABLE, COUNT, DATA, ADJOINT = range(1, 9)
OP_WORDS = 9
ROTATE, TWO_RY, SCALE, MIX, DENSE, BLOCK, FILL, LOAD, SAVE, JOIN_PURE, JOIN_MIXED = range(11)
LEAVE, SUMS, BOUND, READ_PAULI, READ_DOT, READ_ENTRIES, READ_STRINGS = range(11, 18)


class Frame(NamedTuple):
    """What one tile works on. Pointers into row-major arrays point at the tile's first row."""

    code: Ptr
    constants: Ptr
    weights: Ptr
    registers: Ptr
    state: Ptr
    gathered: Ptr
    rows: Ptr
    row_length: int
    num_rows: int
    outputs: Ptr  # in the backward pass, the gradient by them
    output_length: int


class Adjoints(NamedTuple):
    """The gradients that the backward pass fills."""

    registers: Ptr
    state: Ptr
    rows: Ptr
    wants_rows: bool
    weights: Ptr
    weight_stride: int  # 0 adds all rows' gradients up
