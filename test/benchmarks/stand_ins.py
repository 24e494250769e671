"""The gate-by-gate loss that a QCNN reaches with each stand-in for its blocks' noise."""

import time

import numpy as np
from sklearn.datasets import load_digits

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import print_table

X, y = load_digits(n_class=3, return_X_y=True)
X, y = X[:200].reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)[:, :15], y[:200]
NOISES = {
    "`depolarizing_model(0.001, 0.01)`": qn.noise.depolarizing_model(0.001, 0.01),
    "`amplitude_damping_model(0.003, 0.01)`": qn.noise.amplitude_damping_model(0.003, 0.01),
    "`coherent_model(0.01, 0.02)`": qn.noise.coherent_model(0.01, 0.02),
    "`coherent_model(0.05, 0.1)`": qn.noise.coherent_model(0.05, 0.1),
}
WAYS = {
    "no noise": lambda noise: {},
    '`"channel"`': lambda noise: {"noise": noise, "block_noise": "channel"},
    "Adam, errors held for a step": lambda noise: {"noise": noise, "optimizer": "adam"},
    "the default": lambda noise: {"noise": noise},
}


def cell(noise, settings):
    start = time.perf_counter()
    settings = settings | {"encoding": "offset"}
    models = [qn.QCNNClassifier(random_state=seed, **settings).fit(X, y) for seed in range(3)]
    seconds = (time.perf_counter() - start) / len(models)
    loss = np.mean([model.using(noise=noise).mean_loss(X, y) for model in models])
    return f"{loss:.4f}, {seconds:.1f} s"


if __name__ == "__main__":
    rows = ([name, *(cell(n, way(n)) for way in WAYS.values())] for name, n in NOISES.items())
    print_table(["loss and time of a fit with", *WAYS], rows)
