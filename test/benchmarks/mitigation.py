"""What each mitigation gains, and how close one channel comes to an SU(N) block's noise."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import print_table

X, y = load_iris(return_X_y=True)
SPLITS = [train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed) for seed in range(5)]


def cell(models):
    scores = [
        (model.mean_loss(X_test, y_test), model.score(X_test, y_test))
        for model, (_, X_test, _, y_test) in zip(models, SPLITS, strict=True)
    ]
    loss, accuracy = np.mean(scores, axis=0)
    return f"{loss:.3f}, {accuracy:.1%}"


def fitted(make):
    return [make(seed).fit(rows, labels) for seed, (rows, _, labels, _) in enumerate(SPLITS)]


def mitigation():
    noises = {
        "`DepolarizingNoise(0.5)`": qn.DepolarizingNoise(0.5),
        "`depolarizing_model(0.008, 0.08)`": qn.noise.depolarizing_model(0.008, 0.08),
        "`amplitude_damping_model(0.04, 0.08)`": qn.noise.amplitude_damping_model(0.04, 0.08),
    }
    ways = {
        "without the noise": lambda noisy, *_: noisy.using(),
        "no mitigation": lambda noisy, *_: noisy,
        "divided out, `p` from 10 rows": lambda noisy, rows, _: noisy.mitigate(rows[:10]),
        "head refitted": lambda noisy, *data: noisy.refit_head(*data),
        "20 more steps under it": lambda noisy, *data: noisy.set_params(
            warm_start=True, max_iter=20
        ).fit(*data),
        "trained under it": lambda noisy, *data: clone(noisy).fit(*data),
    }
    clean = fitted(lambda seed: qn.QMLPClassifier(mix_features=False, random_state=seed))

    def row(name, way):
        pairs = list(zip(clean, SPLITS, strict=True))
        return [name] + [
            cell([way(model.using(noise=noise), split[0], split[2]) for model, split in pairs])
            for noise in noises.values()
        ]

    print_table(["QMLP: test loss, accuracy", *noises], (row(*way) for way in ways.items()))


def steps():
    def row(name, where):
        def models(epsilon):
            return fitted(
                lambda seed: qn.QMLPClassifier(
                    mix_features=False, epsilon=epsilon, random_state=seed, **where
                )
            )

        return [name, cell(models(1e-4)), cell(models(None))]

    places = {
        "1,000 shots": {"shots": 1000},
        "`GaussianNoise(0.001)`": {"noise": qn.GaussianNoise(1e-3)},
    }
    with warnings.catch_warnings(action="ignore", category=qn.gradients.SmallStepWarning):
        header = ["QMLP: test loss, accuracy", "`epsilon=1e-4`", "the default"]
        print_table(header, (row(*place) for place in places.items()))


def blocks():
    models = {
        "`depolarizing_model(0.0002, 0.002)`": qn.noise.depolarizing_model(2e-4, 2e-3),
        "`depolarizing_model(0.001, 0.01)`": qn.noise.depolarizing_model(1e-3, 1e-2),
        "`amplitude_damping_model(0.001, 0.002)`": qn.noise.amplitude_damping_model(1e-3, 2e-3),
        "`coherent_model(0.01, 0.02)`": qn.noise.coherent_model(0.01, 0.02),
    }
    rng = np.random.default_rng(0)
    states = rng.normal(size=(100, 64)) + 1j * rng.normal(size=(100, 64))
    weight_sets = rng.normal(size=(5, qn.QCNN(6, 2).num_weights))

    def outputs(**options):
        network = qn.QCNN(6, 2, **options)
        return np.array([network.forward(states, weights) for weights in weight_sets])

    def row(name, model):
        gates = outputs(noise=model)
        gaps = (outputs(), outputs() - gates, outputs(noise=model, block_noise="channel") - gates)
        return [name, *(f"{np.sqrt(np.mean(gap**2)):.4f}" for gap in gaps)]

    header = [
        "noise",
        "the clean output",
        "what gate-by-gate noise changes",
        "what the channel misses",
    ]
    print_table(header, (row(*model) for model in models.items()))


if __name__ == "__main__":
    mitigation()
    steps()
    blocks()
