"""Runs a program over rows, forward for values and back for gradients.

Work is cut into jobs by its size alone, and each job sums its own gradient, so results do not
depend on the number of threads.
"""

import numpy as np

from qiskit_qcnn_noise.simulator.kernels import layout as at
from qiskit_qcnn_noise.simulator.kernels.dense import apply_dense, undo_dense
from qiskit_qcnn_noise.simulator.kernels.gates import (
    apply_sparse,
    join,
    leave,
    rotate,
    two_ry,
    undo_join,
    undo_leave,
    undo_rotate,
    undo_two_ry,
)
from qiskit_qcnn_noise.simulator.kernels.layout import Adjoints, Frame
from qiskit_qcnn_noise.simulator.kernels.reads import read, undo_read
from qiskit_qcnn_noise.simulator.kernels.simd import Ptr, address, aligned, as_vectors, take_ticket
from qiskit_qcnn_noise.simulator.kernels.sums import add_up, bound, undo_add_up
from qiskit_qcnn_noise.simulator.kernels.tape import play, rewind
from qiskit_qcnn_noise.simulator.kernels.tiles import accumulate_columns, clear, load_columns
from qiskit_qcnn_noise.utils.jit import kernel, subroutine

VALUES, VALUES_KEPT, SUMMED_GRADIENT, ROW_GRADIENTS = range(4)
_TILES_IN_CACHE = 64  # how many tiles pass through one part before the next


@subroutine
def _copy(source: Ptr, target: Ptr, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@subroutine
def _evolve(frame: Frame, first: int, end: int, checkpoints: bool) -> None:
    for position in range(first, end, at.OP_WORDS):
        op = frame.code + position
        kind, count, here = op[at.KIND], op[at.COUNT], frame.state + op[at.AT]
        if kind == at.ROTATE:
            rotate(frame, op)
        elif kind == at.TWO_RY:
            two_ry(frame, op)
        elif kind <= at.MIX:
            apply_sparse(frame, op, frame.state, 0)
        elif kind <= at.BLOCK:
            apply_dense(frame, op)
        elif kind == at.FILL:
            for index in range(count):
                here[index] = frame.constants[op[at.DATA] + index]
        elif kind == at.LOAD:  # real amplitudes go to every second entry
            if op[at.INNER] > 1:
                clear(here, count * op[at.INNER])
            source = frame.rows + op[at.DATA]
            load_columns(here, op[at.INNER], count, source, frame.row_length, frame.num_rows)
        elif kind == at.SAVE:
            if checkpoints:
                _copy(here, frame.state + op[at.DATA], count)
        elif kind <= at.JOIN_MIXED:
            join(frame, op)
        elif kind == at.LEAVE:
            leave(frame, op)
        elif kind == at.SUMS:
            add_up(frame, op)
        elif kind == at.BOUND:
            bound(frame, op)
        else:
            read(frame, op)


@subroutine
def _retrace(frame: Frame, adjoints: Adjoints, part: Ptr) -> None:
    first = part[at.FIRST_VARIABLE if adjoints.wants_rows else at.FIRST_TRAINED]
    seeds_state = first < part[at.FIRST_READ]
    if seeds_state:
        clear(adjoints.state, part[at.STATE])
    for position in range(part[at.END_OF_OPS] - at.OP_WORDS, first - 1, -at.OP_WORDS):
        op = frame.code + position
        kind, count = op[at.KIND], op[at.COUNT]
        if kind == at.ROTATE:
            undo_rotate(frame, adjoints, op)
        elif kind == at.TWO_RY:
            undo_two_ry(frame, adjoints, op)
        elif kind <= at.MIX:
            for variant in range(1, 3):
                apply_sparse(frame, op, frame.state if variant == 1 else adjoints.state, variant)
        elif kind <= at.BLOCK:
            undo_dense(frame, adjoints, op)
        elif kind == at.LOAD:
            total, step = adjoints.rows + op[at.DATA], op[at.INNER]
            accumulate_columns(adjoints.state, step, count, total, frame.row_length, frame.num_rows)
        elif kind == at.SAVE:
            _copy(frame.state + op[at.DATA], frame.state + op[at.AT], count)
        elif kind >= at.READ_PAULI:
            undo_read(frame, adjoints, op, seeds_state)
        elif kind == at.LEAVE:
            undo_leave(adjoints, op)
        elif kind == at.SUMS:
            undo_add_up(frame, adjoints, op)
        elif at.JOIN_PURE <= kind <= at.JOIN_MIXED:
            undo_join(frame, adjoints, op)


@kernel
def execute(
    lanes: tuple[int, ...],
    code: np.ndarray,
    constants: np.ndarray,
    mode: int,
    rows: np.ndarray,
    weight_sets: np.ndarray,
    outputs: np.ndarray,
    kept: np.ndarray,
    by_weights: np.ndarray,
    by_rows: np.ndarray,
    chunks: int,
    scratch: np.ndarray,
    tickets: np.ndarray,
) -> None:
    """Do jobs until none is left. A job is one weight set on one of ``chunks`` of rows.

    ``outputs`` is written for values, and read for gradients. ``kept`` carries final states from
    values to gradient; if it is empty, they are computed again. ``by_rows`` may be empty too.
    ``tickets`` counts the jobs and, for `run_watched`, each tile that enters a part.
    """
    header, width, backward = address(code), len(lanes), mode >= SUMMED_GRADIENT
    num_rows, row_length = rows.shape
    num_weights, output_length = weight_sets.shape[1], outputs.shape[2]
    registers = as_vectors(aligned(address(scratch)), lanes)
    gathered = registers + header[at.MAX_REGISTERS]
    own_state = gathered + header[at.MAX_GATHER]
    by_state = own_state + header[at.MAX_FOOTPRINT]
    by_registers = by_state + header[at.MAX_STATE]
    kept_states = as_vectors(aligned(address(kept)), lanes)
    tiles = (num_rows + width - 1) // width
    while True:
        job = take_ticket(address(tickets))
        if job >= len(weight_sets) * chunks:
            return
        weight_set, chunk = divmod(job, chunks)
        end = tiles * (chunk + 1) // chunks
        for first in range(tiles * chunk // chunks, end, _TILES_IN_CACHE):
            last = min(first + _TILES_IN_CACHE, end) - 1
            for position in range(header[at.FIRST_PART], header[at.END_OF_PARTS], at.PART_WORDS):
                part = header + position
                for tile in range(first, last + 1):
                    if tickets.size > 1 and take_ticket(address(tickets) + 1) < 0:
                        return
                    row, state = tile * width, own_state
                    if kept.size:
                        state = kept_states + (tile * header[at.ALL_FOOTPRINTS] + part[at.KEPT_AT])
                    frame = Frame(
                        header,
                        address(constants),
                        address(weight_sets) + weight_set * num_weights,
                        registers,
                        state,
                        gathered,
                        address(rows) + row * row_length,
                        row_length,
                        min(width, num_rows - row),
                        address(outputs) + (weight_set * num_rows + row) * output_length,
                        output_length,
                    )
                    tape = part[at.SHARED_TAPE if tile == first else at.ROW_TAPE]
                    play(frame, tape, part[at.END_OF_TAPE])
                    if not (backward and kept.size):
                        stop = part[at.FIRST_READ if backward else at.END_OF_OPS]
                        _evolve(frame, part[at.FIRST_OP], stop, mode != VALUES)
                    if not backward:
                        continue
                    per_row = mode == ROW_GRADIENTS
                    adjoints = Adjoints(
                        by_registers,
                        by_state,
                        address(by_rows) + row * row_length,
                        by_rows.size > 0,
                        address(by_weights) + (row if per_row else chunk) * num_weights,
                        num_weights if per_row else 0,
                    )
                    stale = 0 if per_row or tile == first else part[at.SHARED_REGISTERS]
                    clear(by_registers + stale, part[at.REGISTERS] - stale)
                    _retrace(frame, adjoints, part)
                    tape = part[at.SHARED_TAPE if per_row or tile == last else at.ROW_TAPE]
                    rewind(frame, adjoints, tape, part[at.END_OF_TAPE])
