"""What the benchmarks share. Run each as ``python -m test.benchmarks.NAME``."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from time import perf_counter

SHARED = Path(__file__).resolve().parents[3] / "shared"
MNIST = SHARED / "mnist"


def best_time(call, seconds=0.5, least=2):
    """The shortest of repeated calls, after one call to warm up."""
    call()
    times = []
    while len(times) < least or sum(times) < seconds:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return min(times)


def process_time(*arguments, repeats=3):
    """The shortest wall time of a new Python process."""
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 0, repeats)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 1000 else f"{seconds:,.0f} s"
    return f"{seconds * 1e6:.3g} µs"


def factor(ratio):
    return f"{ratio:.1f}x" if ratio < 20 else f"{float(f'{ratio:.2g}'):,.0f}x"


def print_table(header, rows):
    """Print Markdown, each row as it arrives."""
    for cells in (header, ["---"] * len(header)):
        print("| " + " | ".join(cells) + " |")
    for cells in rows:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()


def print_machine():
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
