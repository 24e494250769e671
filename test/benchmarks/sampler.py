"""The sampler and its network beside stock Qiskit, TensorCircuit and PennyLane, in one run."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_machine_learning.neural_networks import SamplerQNN

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import best_time, duration, factor, print_machine, print_table

RATES, CLASSES = (0.001, 0.01), 3
BACKWARD = [(2, 20, False), (4, 30, False), (8, 30, False), (10, 5, False)]
BACKWARD += [(2, 20, True), (4, 30, True), (6, 30, True), (8, 5, True)]
STEPS = [(4, 30, False), (8, 200, False), (12, 64, False), (4, 30, True), (6, 30, True)]


def case(width, rows):
    features = zz_feature_map(width, reps=1, entanglement="linear")
    ansatz, rng = real_amplitudes(width, "linear", reps=3), np.random.default_rng(0)
    given = {
        "circuit": features.compose(ansatz),
        "input_params": features.parameters,
        "weight_params": ansatz.parameters,
        "interpret": lambda outcome: outcome % CLASSES,
        "output_shape": CLASSES,
    }
    return (
        given,
        rng.uniform(size=(rows, width)),
        rng.integers(CLASSES, size=rows),
        rng.normal(size=4 * width),
    )


def model(is_noisy):
    return qn.noise.depolarizing_model(*RATES) if is_noisy else None


def label(width, rows, is_noisy):
    return f"{width} qubits, {rows} rows" + ", noisy" * is_noisy


def backward(width, rows, is_noisy):
    (given, X, _, weights), noise = case(width, rows), model(is_noisy)
    sampler = qn.ExactSampler(noise)
    ours = SamplerQNN(**given, sampler=sampler, gradient=qn.AdjointSamplerGradient(sampler))
    options = {"backend_options": {"noise_model": noise, "method": "density_matrix"}}
    stock = SamplerQNN(**given, sampler=AerSampler(options=options) if is_noisy else None)
    stock.backward(X[:1], weights)
    start, expected = perf_counter(), stock.backward(X[:2], weights)[1]
    theirs = (perf_counter() - start) * rows / 2
    np.testing.assert_allclose(
        ours.backward(X[:2], weights)[1], expected, atol=0.06 if noise else 1e-8
    )
    own = best_time(lambda: ours.backward(X, weights))
    result = ours.gradient.run(
        [ours._circuit] * rows,
        np.hstack([X, [weights] * rows]),
        [ours._circuit.parameters[width:]] * rows,
    ).result()
    reading = best_time(lambda: ours._postprocess_gradient(rows, result), 0.2)
    network = qn.SamplerNetwork(**given, noise=noise)
    direct = best_time(lambda: network.backward(X, weights), 0.2)
    cells = map(duration, (theirs, own))
    return [
        label(width, rows, is_noisy),
        *cells,
        factor(theirs / own),
        f"{min(reading / own, 1):.0%}",
        duration(direct),
        factor(theirs / direct),
    ]


def step(python, width, rows, is_noisy):
    given, X, y, weights = case(width, rows)
    network = qn.SamplerNetwork(**given, noise=model(is_noisy))
    loss, gradient = network.loss_and_gradient(X, y, weights, "cross_entropy")
    asked = {"X": X.tolist(), "y": y.tolist(), "weights": weights.tolist(), "classes": CLASSES}
    times = []
    for peer in ("tensorcircuit", "pennylane"):
        text = json.dumps(asked | {"peer": peer, "rates": RATES * is_noisy})
        command = [python, Path(__file__).with_name("sampler_peers.py")]
        answer = json.loads(
            subprocess.check_output(command, input=text, text=True).splitlines()[-1]
        )
        np.testing.assert_allclose(
            [answer["loss"], *answer["gradient"]], [loss, *gradient], atol=1e-8
        )
        times.append(answer["seconds"])
    own = best_time(lambda: network.loss_and_gradient(X, y, weights, "cross_entropy"), 1)
    return [label(width, rows, is_noisy), *map(duration, (own, *times)), factor(min(times) / own)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the peers")
    python = parser.parse_args().python
    print_machine()
    header = [
        "`backward`",
        "stock",
        "on our sampler",
        "lead",
        "upstream's share",
        "`SamplerNetwork`",
        "lead",
    ]
    print_table(header, (backward(*sizes) for sizes in BACKWARD))
    header = ["a step", "`SamplerNetwork`", "TensorCircuit", "PennyLane", "lead"]
    print_table(header, (step(python, *sizes) for sizes in STEPS))


if __name__ == "__main__":
    main()
