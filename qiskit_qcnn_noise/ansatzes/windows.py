"""Where a QCNN's blocks and pooling go on a grid of qubits. A line is a grid of one row."""

from itertools import product

import numpy as np

type Shape = tuple[int, int]
type Windows = list[list[int]]


def tiles(grid: np.ndarray, shape: Shape, corner: Shape = (0, 0)) -> Windows:
    """Whole patches of this shape side by side, from a corner on. Each is listed row by row."""
    (height, width), (rows, columns) = shape, grid.shape
    return [
        grid[top : top + height, left : left + width].ravel().tolist()
        for top in range(corner[0], rows - height + 1, height)
        for left in range(corner[1], columns - width + 1, width)
    ]


def brickwork(grid: np.ndarray, size: int) -> list[Windows]:
    """Every placing of the squarest patch of so many qubits, in layers whose windows never meet."""
    fitting = _patches(grid.shape, size)
    shapes = [shape for shape in fitting if sum(shape) == sum(fitting[0])]
    layers = (
        tiles(grid, shape, (top, left))
        for shape in shapes
        for top, left in product(*map(range, shape))
    )
    return [layer for layer in layers if layer]


def around_the_ends(line: list[int], size: int) -> Windows:
    """The windows that close a line into a ring."""
    return [
        line[-last:] + line[: size - last] for last in range(size - 1, 0, -1) if size < len(line)
    ]


def pooled_patch(shape: Shape, size: int) -> Shape | None:
    """The squarest patch that tiles a grid, or else a run; either lies along its longer side."""
    rows, columns = shape
    even = [
        (a, b) for a, b in _patches(shape, size) if min(a, b) > 1 and not rows % a + columns % b
    ]
    if even:
        return min(even, key=lambda patch: (sum(patch), (patch[0] > patch[1]) != (rows > columns)))
    if size > max(shape):
        return None
    return (size, 1) if rows > columns else (1, size)


def after_pooling(shape: Shape, patch: Shape) -> Shape:
    """The grid that remains. An incomplete run is kept whole."""
    return sum(divmod(shape[0], patch[0])), sum(divmod(shape[1], patch[1]))


def _patches(shape: tuple[int, ...], size: int) -> list[Shape]:
    """The rectangles of so many qubits that fit, the squarest first."""
    heights = (height for height in range(1, min(size, shape[0]) + 1) if not size % height)
    return sorted([(a, size // a) for a in heights if size // a <= shape[1]], key=sum)
