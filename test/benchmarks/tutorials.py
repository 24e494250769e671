"""Upstream's tutorials before and after the swap: clean on its own primitives, noisy on Aer's.

python -m test.benchmarks.tutorials [NUMBER ...]

Each run has new primitives, so that its time includes compiling its circuits.
"""

import sys
import warnings
from functools import partial
from time import perf_counter

from test.benchmarks.timing import duration, factor, print_machine, print_table
from test.upstream import primitives
from test.upstream.tutorials import ON_KERNELS, ON_TORCH, TUTORIALS, run

# The letters are those of docs/upstream.md.
PRIMITIVES = dict.fromkeys(("01", "05", "10"), "E, S") | dict.fromkeys(("04", "12"), "S")
PRIMITIVES |= {"02": "E, S, P", "11": "E"}
OUR_CLASSES = dict.fromkeys(ON_KERNELS, "K") | dict.fromkeys(ON_TORCH, "T")
BEFORE = (primitives.stock, partial(primitives.on_aer, shots=1024))


def seconds(tutorial, make):
    """The shortest of up to three runs, for as long as they have taken under three seconds."""
    times = []
    while len(times) < 3 and sum(times) < 3:
        on, start = make(), perf_counter()
        run(tutorial, on)
        times.append(perf_counter() - start)
    return min(times)


def rows(numbers):
    for number in numbers:
        tutorial, swaps = TUTORIALS[number], {PRIMITIVES.get(number, "P"): primitives.ours}
        if number in OUR_CLASSES:
            swaps[OUR_CLASSES[number]] = primitives.OurClasses
        before = [seconds(tutorial, make) for make in BEFORE]
        for swap, make in swaps.items():
            cells = [f"{number} {tutorial.__name__}", swap]
            for is_noisy, theirs in zip((False, True), before, strict=True):
                ours = seconds(tutorial, partial(make, is_noisy))
                cells += duration(theirs), duration(ours), factor(theirs / ours)
            yield cells


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Unknown solver options")
    print_machine()
    for warming in ("01", "05"):  # loads the kernels and PyTorch
        run(TUTORIALS[warming], primitives.ours(noisy=True), rows=2)
    header = ["tutorial", "lines", "upstream", "ours", "lead", "Aer, noisy", "ours, noisy", "lead"]
    print_table(header, rows(sys.argv[1:] or TUTORIALS))
