"""The default recipes beside classical baselines. Name sections to run only those.

All are on test data, but for ``validation``, which shows the data that they were chosen on.
"""

import sys
from time import perf_counter

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies import recipes
from test.benchmarks import validation_sets
from test.benchmarks.timing import MNIST, duration, print_table

SEEDS = range(5)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
RBF = make_pipeline(StandardScaler(), SVC())
RBF_REGRESSOR = make_pipeline(
    StandardScaler(), TransformedTargetRegressor(SVR(), transformer=StandardScaler())
)


def over_seeds(measure, model, *data, seeds=SEEDS):
    """The mean of ``measure(model, seed, *data)``."""

    def one(seed):
        seeded = clone(model)
        if "random_state" in seeded.get_params():
            seeded.set_params(random_state=seed)
        return measure(seeded, seed, *data)

    return np.mean(Parallel(-1)(delayed(one)(seed) for seed in seeds), axis=0)


def cross_validated(model, seed, X, y):
    return cross_val_score(model, X, y, cv=StratifiedKFold(shuffle=True, random_state=seed)).mean()


def held_out(model, _, X, X_test, y, y_test):
    """The noiseless score or, for quantum states, squared error."""
    are_states = np.iscomplexobj(X)
    if are_states and not hasattr(model, "using"):  # the phase states are real
        X, X_test = X.real, X_test.real
    model.fit(X, y)
    model = model.using() if hasattr(model, "using") else model
    if are_states:
        return np.mean((model.predict(X_test) - y_test) ** 2)
    return model.score(X_test, y_test)


class WithoutCRZ(qn.QMLPClassifier):
    """The default recipe with every CRZ held at the identity."""

    def first_angles(self, network, draws):
        return super().first_angles(network, draws) * (network.roles != "crz")

    def _data(self, network, samples):
        objective, data = super()._data(network, samples)
        free = np.append(network.roles != "crz", np.ones(network.head.num_weights))
        evaluate = objective.evaluate

        def held(*arguments):
            loss, gradient = evaluate(*arguments)
            return loss, gradient * free

        objective.evaluate = held
        return objective, data


def tables():
    sets = {
        "Iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "two moons": datasets.make_moons(400, noise=0.15, random_state=0),
        "circles": datasets.make_circles(400, noise=0.1, factor=0.5, random_state=0),
    }
    models = {
        "QMLP": qn.QMLPClassifier(),
        "DeepQMLP": qn.DeepQMLPClassifier(),
        "QMLP without CRZ": WithoutCRZ(),
        "logistic regression": LOGISTIC,
        "`SVC`": RBF,
    }
    print_table(
        ["5-fold accuracy", *models],
        (
            [name, *(f"{over_seeds(cross_validated, m, *data):.1%}" for m in models.values())]
            for name, data in sets.items()
        ),
    )


def digits():
    X, y = datasets.load_digits(return_X_y=True)
    start = perf_counter()
    qn.QMLPClassifier(random_state=0).fit(X, y)
    print(f"One fit of 64 qubits on all {len(X):,} digits: {duration(perf_counter() - start)}\n")
    folds = StratifiedKFold(shuffle=True, random_state=0)
    models = {"QMLP": qn.QMLPClassifier(random_state=0), "without CRZ": WithoutCRZ(random_state=0)}
    models |= {"logistic regression": LOGISTIC, "`SVC`": RBF}
    scores = (cross_val_score(m, X, y, cv=folds, n_jobs=-1).mean() for m in models.values())
    print_table(["5-fold accuracy", *models], [["digits", *(f"{s:.1%}" for s in scores)]])


def gate_noise():
    X, y = datasets.load_iris(return_X_y=True)
    noise = recipes.gate_noise(4)

    def losses(model, seed):
        rows, held, labels, held_labels = train_test_split(X, y, stratify=y, random_state=seed)
        on_all = clone(model).fit(X, y).using(noise=noise).mean_loss(X, y)
        return on_all, model.fit(rows, labels).using(noise=noise).mean_loss(held, held_labels)

    models = {
        "the paper's QMLP, trained clean": recipes.qmlp(8),
        "QMLP, trained under it": qn.QMLPClassifier(num_layers=8, noise=noise),
        "DeepQMLP, trained under it": qn.DeepQMLPClassifier(num_layers=4, noise=noise),
    }
    found = np.array([over_seeds(losses, model) for model in models.values()])
    print_table(
        ["Iris at 4x gate noise, 8 layers", "training loss", "test loss"],
        (
            [name, *(f"{ours:.3f} ({ours / theirs - 1:+.0%})" for ours, theirs in pairs)]
            for name, row in zip(models, found, strict=True)
            for pairs in [zip(row, found[0], strict=True)]
        ),
    )


def validation():
    if not MNIST.is_dir():
        print("Skipped: the MNIST files are not in ../shared/mnist.\n")
        return
    classifiers = [qn.QMLPClassifier(), qn.DeepQMLPClassifier(), qn.QCNNClassifier(), LOGISTIC, RBF]
    regressors = [qn.QMLPRegressor(), qn.DeepQMLPRegressor(), qn.QCNNRegressor()]
    regressors += [make_pipeline(StandardScaler(), Ridge()), RBF_REGRESSOR]

    def row(name, sets, models):
        means = (
            np.mean([over_seeds(held_out, model, *data, seeds=range(2)) for data in sets.values()])
            for model in models
        )
        return [f"{len(sets)} {name}", *(f"{mean:.1%}" for mean in means)]

    groups = [
        ("tables, accuracy", validation_sets.tables_to_classify(), classifiers),
        ("tables, R²", validation_sets.tables_to_regress(), regressors),
    ]
    header = ["validation data", "QMLP", "DeepQMLP", "QCNN", "linear", "RBF kernel"]
    print_table(header, (row(*group) for group in groups))


SECTIONS = (tables, digits, gate_noise, validation)

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
