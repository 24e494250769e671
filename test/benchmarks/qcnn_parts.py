"""The comparison of Hur, Kim and Park on MNIST's 0 against 1, and the same on a noisy device."""

import numpy as np
from qiskit_ibm_runtime.fake_provider import FakeFez
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegressionCV

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import MNIST, print_table

SEEDS = range(5)
CIRCUITS = {str(n): (f"hur_{n}", "hur") for n in range(1, 9)}
CIRCUITS |= {"9a": ("hur_9", "hur"), "9b": ("hur_9", "drop")}
STEPS, BATCH = 200, 25


def network(blocks, pooling, encoding, seed):
    """Three stages down to one qubit, whose Z decides. No weight is classical."""
    parts = {"blocks": [blocks] * 3, "pooling": pooling, "encoding": encoding, "readout": "z"}
    training = {"batch_size": BATCH, "max_iter": 1, "init_range": (-np.pi, np.pi)}
    return qn.QCNNClassifier(**parts, **training, random_state=seed)


def spread(scores):
    return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores):.1f}"


def main():
    X, X_test, y, y_test = qn.datasets.load_mnist(
        MNIST, (0, 1), train_size=STEPS * BATCH, test_size=None
    )
    pca = PCA(8, random_state=0).fit(X)
    few, few_test = pca.transform(X), pca.transform(X_test)
    fez = FakeFez()
    noise = qn.noise.device_model(fez)

    def row(name, blocks, pooling):
        on_pixels = [network(blocks, pooling, "amplitude", seed).fit(X, y) for seed in SEEDS]
        clean = [network(blocks, pooling, "angle", seed).fit(few, y) for seed in SEEDS]
        cells = [name, len(clean[0].weights_), spread([m.score(X_test, y_test) for m in on_pixels])]
        for models in (clean, [model.using(noise=noise) for model in clean]):
            losses, scores = np.transpose([m.loss_and_score(few_test, y_test) for m in models])
            cells += [spread(scores), f"{losses.mean():.3f}"]
        return [*cells, qn.estimate_cost(clean[0].using(backend=fez), few[:1]).two_qubit_depth]

    header = ["circuit", "weights", "amplitudes, %", "angles, %", "loss"]
    header += ["angles on FakeFez, %", "loss", "two-qubit depth"]
    print_table(header, (row(name, *parts) for name, parts in CIRCUITS.items()))
    for name, (rows, held) in {"pixels": (X, X_test), "components": (few, few_test)}.items():
        tuned = LogisticRegressionCV(max_iter=2000, scoring="accuracy").fit(rows, y)
        print(f"Tuned logistic regression on the {name}: {tuned.score(held, y_test):.1%}")


if __name__ == "__main__":
    if MNIST.is_dir():
        main()
    else:
        print("Skipped: the MNIST files are not in ../shared/mnist.")
