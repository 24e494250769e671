"""What each tutorial of qiskit-machine-learning 0.9 asks of its primitives, rebuilt small.

Each function takes the `Primitives` to run on, and returns the numbers that depend on them. Its
defaults are the benchmark's sizes: the tutorial's circuits, on fewer rows or steps.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning import algorithms
from qiskit_machine_learning.circuit.library import raw_feature_vector
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.neural_networks import EffectiveDimension, LocalEffectiveDimension
from qiskit_machine_learning.optimizers import COBYLA, L_BFGS_B, SPSA
from qiskit_machine_learning.utils import algorithm_globals
from qiskit_machine_learning.utils.loss_functions import SVCLoss
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
lazy import torch
lazy from torch import nn

TIGHT = {"tol": 1e-9}  # or rounding decides where an SVC stops


def run(tutorial, on, **sizes):
    algorithm_globals.random_seed = 0
    return tutorial(on, **sizes)


def uniform(*shape):
    return algorithm_globals.random.uniform(-1, 1, shape)


def halves(rows, features=2):
    """Points, and on which side of a plane each lies."""
    X = uniform(rows, features)
    return X, (X.sum(axis=1) > np.median(X.sum(axis=1))).astype(int)


def parity(outcome):
    return outcome.bit_count() % 2


def parts(feature_map, ansatz):
    """A network's circuit, inputs and weights."""
    return feature_map.compose(ansatz), list(feature_map.parameters), list(ansatz.parameters)


def turn(name):
    circuit = QuantumCircuit(1)
    circuit.ry(ParameterVector(name, 1)[0], 0)
    return circuit


class Losses(list):
    """A callback that can be stored with its model."""

    def __call__(self, weights, loss):
        self.append(loss)


def cobyla(weights, steps):
    """COBYLA starts with a value for each weight and two more. ``steps`` come after those."""
    return COBYLA(maxiter=weights + 2 + steps)


def training(weights, steps):
    return {"optimizer": cobyla(weights, steps), "initial_point": uniform(weights)}


def neural_networks(on, rows=2):
    """01: values and slopes, by inputs too, for several observables and under ``interpret``."""
    one, two = parts(turn("x"), turn("w")), parts(zz_feature_map(2, 1), real_amplitudes(2, reps=1))
    observables = [SparsePauliOp("X"), SparsePauliOp("Z")]
    networks = {
        "observables": on.estimator_network(*one, observables=observables, input_gradients=True),
        "outcomes": on.sampler_network(*two, input_gradients=True),
        "parity": on.sampler_network(*two, interpret=parity, output_shape=2, input_gradients=True),
    }
    found = {}
    for name, network in networks.items():
        X, weights = uniform(rows, network.num_inputs), uniform(network.num_weights)
        found[name], found[f"{name}, one row"] = (network.forward(x, weights) for x in (X, X[0]))
        found[f"{name}, slopes"] = np.concatenate(network.backward(X, weights), axis=-1)
    return found


def classifier_and_regressor(on, rows=20, steps=10):
    """02: classifiers on both networks, VQC on three named classes, a regressor and VQR."""
    (X, y), x = halves(rows), np.pi * uniform(rows, 1)
    two = parts(zz_feature_map(2), real_amplitudes(2, reps=1))
    signs, classes = (
        on.estimator_network(*two),
        on.sampler_network(*two, interpret=parity, output_shape=2),
    )
    vqc = algorithms.VQC(2, sampler=on.sampler, output_shape=3, **training(8, steps))
    descent = {"optimizer": L_BFGS_B(maxiter=2), "initial_point": [0.1]}
    line = on.estimator_network(*parts(turn("x"), turn("w")))
    vqr = algorithms.VQR(None, turn("x"), turn("w"), estimator=on.estimator, **descent)
    vqr.neural_network.gradient = on.estimator_gradient or vqr.neural_network.gradient
    fits = {
        "signs": (algorithms.NeuralNetworkClassifier(signs, **training(4, steps)), X, 2 * y - 1),
        "classes": (algorithms.NeuralNetworkClassifier(classes, **training(4, steps)), X, y),
        "VQC": (vqc, X, np.resize(["ant", "bee", "cat"], rows)),
        "regressor": (algorithms.NeuralNetworkRegressor(line, **descent), x, np.sin(x)),
        "VQR": (vqr, x, np.sin(x)),
    }
    found = {}
    for name, (model, *data) in fits.items():
        model.fit(*data)
        found[name] = [*model.weights, model.fit_result.fun, model.score(*data)]
    return found


def real_data_set(on, rows=30, features=4, steps=5):
    """02a: VQC on Iris with two ansatzes, watched by a callback."""
    X, y = load_iris(return_X_y=True)
    picks = np.linspace(0, len(X) - 1, rows, dtype=int)
    X, y, found = minmax_scale(X)[picks, :features], y[picks], {}
    for ansatz in (real_amplitudes(features, reps=3), efficient_su2(features, reps=1)):
        options = {"callback": (losses := Losses()), **training(ansatz.num_parameters, steps)}
        model = algorithms.VQC(
            None, zz_feature_map(features, 1), ansatz, sampler=on.sampler, output_shape=3, **options
        )
        found[ansatz.name] = [model.fit(X, y).score(X, y), *losses]
    return found


def quantum_kernel(on, rows=20):
    """03: SVC on a callable and on a matrix, QSVC, spectral clustering and kernel PCA."""
    (X, y), new = halves(rows), uniform(4, 2)
    kernel = on.kernel(zz_feature_map(2, entanglement="linear"))
    matrix, across = kernel.evaluate(X), kernel.evaluate(x_vec=new, y_vec=X)
    clusters = SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(matrix)
    return {
        "matrices": np.vstack([matrix, across]),
        "callable": SVC(kernel=kernel.evaluate, **TIGHT).fit(X, y).decision_function(new),
        "precomputed": SVC(kernel="precomputed", **TIGHT).fit(matrix, y).decision_function(across),
        "QSVC": algorithms.QSVC(quantum_kernel=kernel, **TIGHT).fit(X, y).decision_function(new),
        "clusters": clusters == clusters[0],
        "components": abs(KernelPCA(2, kernel="precomputed").fit(matrix).transform(across)),
    }


def torch_qgan(on, qubits=6, layers=6, steps=3):
    """04: a generator without inputs, trained by Adam against a classical discriminator."""
    torch.manual_seed(0)
    circuit = QuantumCircuit(qubits)
    circuit.h(range(qubits))
    circuit.compose(efficient_su2(qubits, reps=layers), inplace=True)
    network = on.sampler_network(circuit, [], list(circuit.parameters))
    generator = on.layer(network, uniform(circuit.num_parameters))
    judge = nn.Sequential(nn.Linear(1, 20), nn.LeakyReLU(), nn.Linear(20, 1), nn.Sigmoid())
    grid = torch.linspace(-2, 2, 2**qubits)
    target = (-(grid**2) / 2).softmax(0)
    optimizers = [
        torch.optim.Adam(each.parameters(), 0.01, eps=1e-4) for each in (generator, judge)
    ]
    for _ in range(steps):
        made, belief = generator(torch.tensor([])).ravel(), judge(grid[:, None]).ravel()
        fooling = -made @ belief.detach().log()
        judging = -target @ belief.log() - made.detach() @ (1 - belief).log()
        for optimizer, loss in zip(optimizers, (fooling, judging), strict=True):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return {"chances": made.detach(), "slopes": generator.weight.grad}


def torch_connector(on, rows=20, steps=3):
    """05: L-BFGS on both networks, then a convolutional net around one, stored and restored."""
    torch.manual_seed(0)
    X, y = map(torch.tensor, halves(rows))
    two = parts(zz_feature_map(2), real_amplitudes(2, reps=1))
    signs = on.layer(on.estimator_network(*two), uniform(4))
    classes = on.layer(on.sampler_network(*two, interpret=parity, output_shape=2), uniform(4))
    found = {
        "signs": descend(signs, nn.MSELoss(), X.float(), 2.0 * y[:, None] - 1, steps),
        "classes": descend(classes, nn.CrossEntropyLoss(), X.float(), y, steps),
    }

    def hybrid():
        quantum = on.layer(on.estimator_network(*two, input_gradients=True), uniform(4))
        front = nn.Conv2d(1, 2, 3), nn.Tanh(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 2)
        return nn.Sequential(*front, quantum, nn.Linear(1, 2))

    digits, model, restored = load_digits(n_class=2), hybrid(), hybrid()
    images = torch.tensor(digits.images[:rows, None, None] / 16).float()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for image, label in zip(images, torch.tensor(digits.target[:rows, None]), strict=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(image), label).backward()
        optimizer.step()
    restored.load_state_dict(model.state_dict())
    return found | {"hybrid": restored(images[:, 0]).detach(), "front": model[0].weight.grad}


def descend(model, loss_of, X, y, steps):
    optimizer, losses = torch.optim.LBFGS(model.parameters(), max_iter=steps), []

    def closure():
        optimizer.zero_grad()
        (loss := loss_of(model(X), y)).backward()
        losses.append(loss.item())
        return loss

    optimizer.step(closure)
    return losses


def pegasos(on, rows=15, steps=100):
    """07: Pegasos, which asks the kernel for a few entries at a time."""
    X, y = make_blobs(rows + 5, centers=2, random_state=0)
    X = np.pi * minmax_scale(X)
    model = algorithms.PegasosQSVC(on.kernel(z_feature_map(2, 1)), 1000, steps, seed=0)
    return {"decisions": model.fit(X[:rows], y[:rows]).decision_function(X[rows:])}


def kernel_trainer(on, rows=20, steps=3):
    """08: SPSA on one angle that all qubits share, then QSVC on the trained kernel."""
    (X, y), new = halves(rows), uniform(4, 2)
    angle, front = ParameterVector("θ", 1), QuantumCircuit(2)
    front.ry(angle[0], [0, 1])
    kernel = on.kernel(front.compose(zz_feature_map(2)), angle)
    optimizer = SPSA(steps, learning_rate=0.05, perturbation=0.05)
    result = QuantumKernelTrainer(kernel, SVCLoss(**TIGHT), optimizer, [1.0]).fit(X, y)
    model = algorithms.QSVC(quantum_kernel=result.quantum_kernel, **TIGHT).fit(X, y)
    return {
        "optimum": [*result.optimal_point, result.optimal_value],
        "decisions": model.decision_function(new),
    }


def saving_and_loading(on, rows=30, steps=10):
    """09: a VQC goes through a file, gets another sampler, and trains on from where it was."""
    X, y = halves(rows)
    # Dill 0.4.1 cannot store the local function that is VQC's default on Python 3.15.
    reading = {"interpret": parity, "output_shape": 2, "callback": Losses()}
    model = algorithms.VQC(2, sampler=on.sampler, **reading, **training(8, steps))
    model.fit(X, labels := np.eye(2)[y])
    with TemporaryDirectory() as folder:
        model.to_dill(path := Path(folder, "model"))
        loaded = algorithms.VQC.from_dill(path)
    stored = loaded.neural_network.forward(X, loaded.weights)
    loaded.warm_start, loaded.optimizer = True, cobyla(8, steps)
    loaded.neural_network.sampler = on.sampler
    loaded.fit(X, labels)
    return {"stored": stored, "losses": loaded.callback, "score": loaded.score(X, labels)}


def effective_dimension(on, rows=10, samples=10):
    """10: the global dimension of a sampler's network, and the local one of an estimator's."""
    three, sizes = parts(z_feature_map(3, 1), real_amplitudes(3, reps=1)), [5000, 10**6]
    classes = on.sampler_network(*three, interpret=parity, output_shape=2)
    signs, (X, y) = on.estimator_network(*three), halves(rows, 3)
    model = algorithms.NeuralNetworkClassifier(signs, **training(6, samples)).fit(X, 2 * y - 1)
    return {
        "global": EffectiveDimension(classes, samples, rows).get_effective_dimension(sizes),
        "local": LocalEffectiveDimension(signs, model.weights, X).get_effective_dimension(sizes),
    }


def pair_layer(name, width, pairs):
    """Three angles on each pair, all inside one instruction."""
    layer = QuantumCircuit(width, name=name)
    angles = np.reshape(ParameterVector(name, 3 * len(pairs)), (-1, 3))
    for (first, second), own in zip(pairs, angles, strict=True):
        layer.rx(own[0], first)
        layer.cx(first, second)
        layer.ry(own[1], first)
        layer.rz(own[2], second)
        layer.cx(second, first)
        layer.h(second)
        layer.barrier()
    return layer.to_instruction()


def qcnn(on, qubits=8, rows=4, steps=0):
    """11: convolution and pooling down to one qubit, trained by COBYLA to tell stripes apart."""
    ansatz, active = QuantumCircuit(qubits), list(range(qubits))
    while half := len(active) // 2:
        ring = list(zip(active, active[1:] + active[:1], strict=True))
        pooled, active = list(zip(active[:half], active[half:], strict=True)), active[half:]
        ansatz.append(pair_layer(f"mix{half}", qubits, ring[::2] + ring[1::2]), ansatz.qubits)
        ansatz.append(pair_layer(f"pool{half}", qubits, pooled), ansatz.qubits)
    last = SparsePauliOp("Z" + "I" * (qubits - 1))
    circuit, *roles = parts(z_feature_map(qubits), ansatz)
    network = on.estimator_network(circuit.decompose(["mix*", "pool*"]), *roles, observables=last)
    y, X = np.resize([-1, 1], rows), abs(uniform(rows, qubits)) / 2
    X[y < 0, :2] = X[y > 0, :: qubits // 2] = np.pi / 2
    options = {"callback": (losses := Losses()), **training(network.num_weights, steps)}
    model = algorithms.NeuralNetworkClassifier(network, **options).fit(X, y)
    return {"losses": losses, "labels": model.predict(X)}


def autoencoder(on, kept=3, dropped=2, layers=5, rows=2, steps=0):
    """12: a swap test into one classical bit, on a fixed state and on ``raw_feature_vector``."""
    width = kept + dropped
    ansatz, test = real_amplitudes(width, reps=layers), QuantumCircuit(width + dropped + 1, 1)
    test.compose(ansatz, range(width), inplace=True)
    test.h(-1)
    for qubit in range(kept, width):
        test.cswap(-1, qubit, qubit + dropped)
    test.h(-1)
    test.measure(-1, 0)
    wall = QuantumCircuit(width)
    wall.x(range(width // 2, width))
    images = load_digits().data[:rows, : 2**width]
    images /= np.linalg.norm(images, axis=1, keepdims=True)
    found = {}
    for name, front, X in (("wall", wall, []), ("digits", raw_feature_vector(2**width), images)):
        circuit = test.compose(front, range(width), front=True)
        roles = list(front.parameters), list(ansatz.parameters)
        network = on.sampler_network(circuit, *roles, interpret=int, output_shape=2)

        def loss(weights, network=network, X=X, losses=found.setdefault(name, [])):  # noqa: B008
            losses.append(network.forward(X, weights)[:, 1].mean())
            return losses[-1]

        cobyla(network.num_weights, steps).minimize(loss, uniform(network.num_weights))
    return found


PARENTS = {"A": "", "B": "A", "C": "", "D": "BC", "E": "D"}


def chance_of_one(parents):
    """That of any node, given its parents' values."""
    return 0.25 + 0.3 * sum(parents)


def bayesian_inference(on, nodes="ABCDE", limit=3):
    """13: the joint law of a network of beliefs, and inference by amplifying the evidence."""
    circuit = QuantumCircuit(*(QuantumRegister(1, name) for name in nodes))
    for target, name in enumerate(nodes):
        controls = [nodes.index(parent) for parent in PARENTS[name]]
        for values in product((0, 1), repeat=len(controls)):
            angle = 2 * np.arcsin(chance_of_one(values) ** 0.5)
            flips = QuantumCircuit(len(nodes))
            for control, value in zip(controls, values, strict=True):
                if not value:
                    flips.x(control)
            circuit.compose(flips, inplace=True)
            circuit.mcry(angle, controls, target) if controls else circuit.ry(angle, target)
            circuit.compose(flips, inplace=True)
    beliefs = algorithms.QBayesian(circuit, limit=limit, sampler=on.sampler)
    joint = beliefs.rejection_sampling({})
    return {
        "joint": [joint.get(f"{outcome:0{len(nodes)}b}", 0) for outcome in range(2 ** len(nodes))],
        "B given A": beliefs.inference({"B": 1}, {"A": 1}),
        "A given the last": beliefs.inference({"A": 1}, {nodes[-1]: 1}),
    }


TUTORIALS = {
    "01": neural_networks,
    "02": classifier_and_regressor,
    "02a": real_data_set,
    "03": quantum_kernel,
    "04": torch_qgan,
    "05": torch_connector,
    "07": pegasos,
    "08": kernel_trainer,
    "09": saving_and_loading,
    "10": effective_dimension,
    "11": qcnn,
    "12": autoencoder,
    "13": bayesian_inference,
}
ON_KERNELS, ON_TORCH = ("03", "07", "08"), ("04", "05")
