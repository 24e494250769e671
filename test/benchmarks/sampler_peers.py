"""The step of ``sampler.py`` in TensorCircuit and PennyLane, compiled by JAX.

It reads a case from standard input, and needs only those libraries, so it may run in another
environment.
"""

import json
import sys

import jax
import jax.numpy as jnp
import numpy as np
from timing import best_time

jax.config.update("jax_enable_x64", True)


def gates(x, weights):
    """``zz_feature_map`` and ``real_amplitudes``, both on a line."""
    width, pairs = len(x), [(qubit, qubit + 1) for qubit in range(len(x) - 1)]
    for qubit in range(width):
        yield from (("h", (qubit,), None), ("p", (qubit,), 2 * x[qubit]))
    for a, b in pairs:
        angle = 2 * (np.pi - x[a]) * (np.pi - x[b])
        yield from (("cx", (a, b), None), ("p", (b,), angle), ("cx", (a, b), None))
    for layer, angles in enumerate(weights.reshape(-1, width)):
        yield from (("cx", pair, None) for pair in pairs if layer)
        yield from (("ry", (qubit,), angles[qubit]) for qubit in range(width))


def tensorcircuit(width, rates):
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def chances(x, weights):
        circuit = tc.DMCircuit(width) if rates else tc.Circuit(width)
        for name, qubits, angle in gates(x, weights):
            wires, size = [width - 1 - qubit for qubit in qubits], 2 ** len(qubits)
            method = getattr(circuit, "phase" if name == "p" else name)
            method(*wires, **({} if angle is None else {"theta": angle}))
            if rates:
                rate, trace = rates[len(wires) - 1], np.eye(size).ravel()
                channel = (1 - rate) * np.eye(size**2) + rate / size * np.outer(trace, trace)
                circuit.apply_superoperator(channel, *wires)
        if rates:
            return jnp.diagonal(circuit.densitymatrix(check=False)).real
        state = circuit.state()
        return state.real**2 + state.imag**2

    return chances


def pennylane(width, rates):
    import pennylane as qml

    kinds = {"h": qml.Hadamard, "p": qml.PhaseShift, "cx": qml.CNOT, "ry": qml.RY}
    one = [np.eye(2), *(qml.matrix(pauli(0)) for pauli in (qml.X, qml.Y, qml.Z))]
    paulis = {1: one, 2: [np.kron(first, second) for first in one for second in one]}

    @qml.qnode(qml.device("default.mixed" if rates else "default.qubit", wires=width))
    def chances(x, weights):
        for name, qubits, angle in gates(x, weights):
            kinds[name](*([] if angle is None else [angle]), wires=qubits)
            if rates:
                rate, own = rates[len(qubits) - 1], paulis[len(qubits)]
                shares = rate / len(own) + (1 - rate) * np.eye(len(own))[0]
                qml.QubitChannel(list(np.sqrt(shares)[:, None, None] * own), wires=qubits)
        return qml.probs(wires=range(width)[::-1])

    return chances


def main():
    case = json.load(sys.stdin)
    X, y, weights = (jnp.array(case[name]) for name in ("X", "y", "weights"))
    chances = globals()[case["peer"]](X.shape[1], case["rates"])
    bins = np.eye(case["classes"])[np.arange(2 ** X.shape[1]) % case["classes"]]

    @jax.jit
    @jax.value_and_grad
    def step(weights, X):
        classes = jax.vmap(chances, (0, None))(X, weights) @ bins
        return -jnp.log(classes[jnp.arange(len(y)), y]).mean()

    seconds = best_time(lambda: jax.block_until_ready(step(weights, X)), 1)
    loss, gradient = step(weights, X)
    json.dump({"seconds": seconds, "loss": float(loss), "gradient": gradient.tolist()}, sys.stdout)


if __name__ == "__main__":
    main()
