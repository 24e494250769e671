"""The time of ground and thermal states, on the cluster-Ising chain."""

from functools import partial

import numpy as np

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.datasets.phases import _chains
from test.benchmarks.timing import best_time, duration, print_machine, print_table


def row(sites, count, temperature):
    fields = np.random.default_rng(0).uniform(0, 1.6, (count, 2))
    family = _chains([(1, *pair) for pair in fields], sites)
    seconds = best_time(partial(qn.datasets.make_states, family, temperature), 0, 1) / count
    return ["ground" if temperature is None else "thermal", sites, duration(seconds)]


if __name__ == "__main__":
    print_machine()
    cases = [(9, 100, None), (15, 5, None), (16, 3, None), (20, 1, None), (8, 20, 1), (11, 1, 1)]
    print_table(["state", "sites", "time for each"], (row(*case) for case in cases))
