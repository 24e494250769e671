"""Walks an observable back through operations as a sum of Pauli strings, and records the sums.

No coefficient is computed here. A term is a string, packed two bits a qubit, whose coefficient is a
fixed factor times a node (see `kernels.sums`). It has an estimate of its square, and a peak: the
most that one path to it could square to. A term that is small by both is dropped and noted as a
leak, whose true size each row adds to its bound. The peak guards slopes, which no bound shows: a
path of many factors may be 0 only by one angle.
"""

from typing import NamedTuple

import numpy as np

from qiskit_qcnn_noise.utils.jit import kernel, subroutine

DIGITS = 32  # the qubits of one word of a string
MAX_QUBITS = 4  # of one operation

# A step: whether it is a rotation, where its matrix starts, its number of qubits, their positions.
TURNS, MATRIX, WIDTH, POSITIONS = range(4)
FIXED = -1  # as a step's number: no angle's cosine or sine multiplies this

_VISITS_PER_ENTRY = 20  # terms that only pass by cost time too
_PEAK_ALLOWANCE = 256**2
_MIXER = -0x61C8864680B583EB


class _Strings(NamedTuple):
    """A sum of strings. Until a rotation's node is made, column 1 holds its sine's part."""

    strings: np.ndarray
    nodes: np.ndarray
    factors: np.ndarray
    squares: np.ndarray
    peaks: np.ndarray


class Entries(NamedTuple):
    """Nodes or leaks: the sources, the factors and the step of each.

    A leak's step is doubled, plus 1 if the sine multiplies it.
    """

    sources: np.ndarray
    factors: np.ndarray
    steps: np.ndarray


@subroutine
def _terms(room: int, words: int) -> _Strings:
    strings, nodes = np.empty((room, words), np.int64), np.empty((room, 2), np.int64)
    return _Strings(strings, nodes, np.empty((room, 2)), np.empty((room, 2)), np.empty(room))


@subroutine
def _entries(room: int, width: int) -> Entries:
    steps = np.empty(room, np.int64)
    return Entries(np.empty((room, width), np.int64), np.empty((room, width)), steps)


@kernel
def record(
    steps: np.ndarray,
    matrices: np.ndarray,
    shares: np.ndarray,
    string: np.ndarray,
    cutoff: float,
    room: int,
) -> tuple[Entries, Entries, float]:
    """The nodes, of which the first is 1 and the last the result; the leaks; their estimated sum.

    Row ``i`` of a step's matrix is what becomes of its qubits' Pauli string ``i``; for a rotation,
    what the sine multiplies. ``shares`` has each step's estimated squared cosine and sine, and then
    their peaks. The sum is infinite if the record would have over ``room`` entries.
    """
    words, least, spare = len(string), cutoff**2, room + 2 * 4**MAX_QUBITS
    old_strings, old_nodes, old_factors, old_squares, old_peaks = _terms(spare, words)
    strings, nodes, factors, squares, peaks = _terms(spare, words)
    made, leaks = _entries(2 * spare, 2), _entries(3 * spare, 1)
    slots, stamp, cleared = np.empty(4 * spare, np.int64), 1, 0
    old_strings[0], old_nodes[0], old_factors[0], old_squares[0] = string, 0, 1.0, 1.0
    old_peaks[0], least_peak = 1.0, _PEAK_ALLOWANCE * least
    count, num_made, num_leaks, visits, estimate = 1, 1, 0, 0, 0.0
    starts, targets = np.zeros(4**MAX_QUBITS + 1, np.int64), np.empty(16**MAX_QUBITS, np.int64)
    arrivals = np.empty(4**MAX_QUBITS, np.int64)
    for index in range(len(steps)):
        step = steps[index]
        turns, width, size = step[TURNS], step[WIDTH], 4 ** step[WIDTH]
        matrix = matrices[step[MATRIX] :]
        fan = _list_targets(matrix, size, turns, starts, targets, arrivals)
        mask, found = 1, 0
        while mask < min(fan * count, spare):
            mask *= 2
        slots[cleared : 2 * mask] = 0
        mask, cleared = 2 * mask - 1, max(cleared, 2 * mask)
        for term in range(count):
            source = 0
            for digit in range(width):
                word, position = divmod(step[POSITIONS + digit], DIGITS)
                source |= (old_strings[term, word] >> 2 * position & 3) << 2 * digit
            is_turned = turns and arrivals[source] > 0
            for entry in range(starts[source], starts[source + 1]):
                target, node = targets[entry], old_nodes[term, 0]
                column = int(turns and target != source)
                factor = 1.0 if turns and not column else matrix[source * size + target]
                square = old_squares[term, 0] * (shares[index, column] if is_turned else factor**2)
                peak = old_peaks[term] * (shares[index, 2 + column] if is_turned else factor**2)
                factor *= old_factors[term, 0]
                if square < least and peak < least_peak and not turns:
                    leaks.sources[num_leaks, 0], leaks.factors[num_leaks, 0] = node, abs(factor)
                    leaks.steps[num_leaks], num_leaks = FIXED, num_leaks + 1
                    estimate += np.sqrt(square)
                    continue
                for word in range(words):
                    strings[found, word] = old_strings[term, word]
                for digit in range(width):
                    word, position = divmod(step[POSITIONS + digit], DIGITS)
                    strings[found, word] ^= ((source ^ target) >> 2 * digit & 3) << 2 * position
                new = _find(strings, found, slots, mask, stamp) if arrivals[target] > 1 else found
                if new == found:
                    nodes[new, 0], nodes[new, 1] = node, node if is_turned else FIXED
                    factors[new, 0] = factors[new, 1] = squares[new, 0] = squares[new, 1] = 0.0
                    peaks[new], found = 0.0, found + 1
                elif not turns:
                    made.sources[num_made, 0], made.sources[num_made, 1] = nodes[new, 0], node
                    made.factors[num_made, 0], made.factors[num_made, 1] = factors[new, 0], factor
                    made.steps[num_made], node, factor = FIXED, num_made, 1.0
                    num_made += 1
                nodes[new, column], factors[new, column] = node, factor
                squares[new, column] += square
                peaks[new] = max(peaks[new], peak)
            if max(found, num_made + num_leaks) > room:
                return made, leaks, np.inf
        stamp, visits, count = stamp + found, visits + found, 0
        for term in range(found):
            node, factor = nodes[term, 0], factors[term, 0]
            square = squares[term, 0] + squares[term, 1]
            if nodes[term, 1] != FIXED and square < least and peaks[term] < least_peak:
                for column in range(2):
                    if factors[term, column]:
                        leaks.sources[num_leaks, 0] = nodes[term, column]
                        leaks.factors[num_leaks, 0] = abs(factors[term, column])
                        leaks.steps[num_leaks], num_leaks = 2 * index + column, num_leaks + 1
                        estimate += np.sqrt(squares[term, column])
                continue
            if nodes[term, 1] != FIXED:
                made.sources[num_made, 0], made.sources[num_made, 1] = node, nodes[term, 1]
                made.factors[num_made, 0], made.factors[num_made, 1] = factor, factors[term, 1]
                made.steps[num_made], node, factor, num_made = index, num_made, 1.0, num_made + 1
            for word in range(words):
                old_strings[count, word] = strings[term, word]
            old_nodes[count, 0], old_factors[count, 0], old_squares[count, 0] = node, factor, square
            old_peaks[count], count = peaks[term], count + 1
        if max(num_made + num_leaks, visits // _VISITS_PER_ENTRY) > room:
            return made, leaks, np.inf
    for end in (0, num_made):  # every qubit has left, so at most the empty string remains
        made.sources[end], made.factors[end], made.steps[end] = 0, 0.0, FIXED
    if count:
        made.sources[num_made, 0], made.factors[num_made, 0] = old_nodes[0, 0], old_factors[0, 0]
    return _first(made, num_made + 1), _first(leaks, num_leaks), estimate


@subroutine
def _list_targets(
    matrix: np.ndarray,
    size: int,
    turns: int,
    starts: np.ndarray,
    targets: np.ndarray,
    arrivals: np.ndarray,
) -> int:
    """List what each local string becomes, count what arrives at each; give the longest list."""
    arrivals[:size], fan = 0, 2
    for source in range(size):  # a rotation's list starts with the string itself
        end, targets[starts[source]] = starts[source] + turns, source
        for target in range(size):
            if matrix[source * size + target]:
                targets[end], end = target, end + 1
                arrivals[target] += 1 + turns
        starts[source + 1], fan = end, max(fan, end - starts[source])
    return fan


@subroutine
def _find(strings: np.ndarray, new: int, slots: np.ndarray, mask: int, stamp: int) -> int:
    """The first term with the string of the ``new`` one. Slots under ``stamp`` are free."""
    slot = 0
    for word in range(strings.shape[1]):
        slot = (slot ^ strings[new, word]) * _MIXER
        slot = (slot ^ slot >> 32) * _MIXER
    slot >>= 32
    while slots[slot & mask] >= stamp:
        earlier, differences = slots[slot & mask] - stamp, 0
        for word in range(strings.shape[1]):
            differences |= strings[earlier, word] ^ strings[new, word]
        if not differences:
            return earlier
        slot += 1
    slots[slot & mask] = stamp + new
    return new


@subroutine
def _first(entries: Entries, count: int) -> Entries:
    return Entries(entries.sources[:count], entries.factors[:count], entries.steps[:count])


@kernel
def needs(sources: np.ndarray, leaking: np.ndarray) -> np.ndarray:
    """For each node 2 if the result needs it, 1 if only a leak does, and else 0."""
    ranks = np.zeros(len(sources), np.int8)
    ranks[leaking] = 1
    ranks[0] = ranks[-1] = 2
    for node in range(len(sources) - 1, 0, -1):
        for source in sources[node]:
            ranks[source] = max(ranks[source], ranks[node])
    return ranks
