"""The default recipes beside classical baselines. Name sections to run only those.

All are on test data, but for ``validation``, which shows the data that they were chosen on.
"""

import sys
from time import perf_counter

import numpy as np
from joblib import Parallel, delayed
from qiskit_ibm_runtime.fake_provider import FakeFez
from sklearn import datasets
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies import recipes
from test.benchmarks import validation_sets
from test.benchmarks.public_sets import PUBLISHED, published_tasks, small_tables
from test.benchmarks.timing import MNIST, duration, print_table

SEEDS = range(5)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
RBF = make_pipeline(StandardScaler(), SVC())
GRID = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.001, 0.01, 0.1, 1]}
TUNED = GridSearchCV(RBF, GRID, cv=3)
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


def without_crz(**options):
    return qn.QMLPClassifier(entanglement=[], **options)


def classical_weights(model, X, y):
    network = clone(model).set_params(max_iter=0).fit(X, y).network_
    return f"{network.num_weights - network.chain.num_weights:,} of {network.num_weights:,}"


def tables():
    models = {
        "QMLP": qn.QMLPClassifier(),
        "DeepQMLP": qn.DeepQMLPClassifier(),
        "QMLP without CRZ": without_crz(),
        "logistic regression": LOGISTIC,
        "tuned `SVC`": TUNED,
    }
    print_table(
        ["5-fold accuracy", *models, "QMLP's classical weights"],
        (
            [
                name,
                *(f"{over_seeds(cross_validated, m, *data):.1%}" for m in models.values()),
                classical_weights(models["QMLP"], *data),
            ]
            for name, data in small_tables().items()
        ),
    )


def digits():
    X, y = datasets.load_digits(return_X_y=True)
    start = perf_counter()
    qn.QMLPClassifier(random_state=0).fit(X, y)
    print(f"One fit of 64 qubits on all {len(X):,} digits: {duration(perf_counter() - start)}")
    print(f"Its classical weights: {classical_weights(qn.QMLPClassifier(), X, y)}\n")
    folds = StratifiedKFold(shuffle=True, random_state=0)
    models = {"QMLP": qn.QMLPClassifier(random_state=0), "without CRZ": without_crz(random_state=0)}
    models |= {"logistic regression": LOGISTIC, "tuned `SVC`": TUNED}
    scores = (cross_val_score(m, X, y, cv=folds, n_jobs=-1).mean() for m in models.values())
    print_table(["5-fold accuracy", *models], [["digits", *(f"{s:.1%}" for s in scores)]])


def published_tables():
    """The 114 sets of Bowles, Ahmed and Schuld."""
    if not PUBLISHED.is_file():
        print("Skipped: the tables are not in ../shared/qml-benchmarks.\n")
        return
    models = {"QMLP": qn.QMLPClassifier(), "DeepQMLP": qn.DeepQMLPClassifier()}
    models["QMLP without CRZ"], found = without_crz(), []

    def rows():
        for task, sets in published_tasks().items():
            each = [[over_seeds(held_out, m, *data) for m in models.values()] for data in sets]
            found.append(np.mean(each, axis=0))
            yield [task, *(f"{score:.1%}" for score in found[-1])]
        yield ["mean", *(f"{score:.1%}" for score in np.mean(found, axis=0))]

    print_table(["task", *models], rows())


def made_up_tasks():
    """The sign of a product of two of 12 columns, and three functions of one feature."""

    def product(model, seed):
        rng = np.random.default_rng(100 + seed)
        X = rng.normal(size=(2500, 12))
        y = X[:, rng.permutation(12)[:2]].prod(axis=1) > 0
        return held_out(model, seed, X[:500], X[500:], y[:500], y[500:])

    def curves(model, seed):
        x = np.random.default_rng(100 + seed).uniform(-2, 2, (1200, 1))
        y = np.hstack([np.sin(3 * x), x**2, np.exp(-x)])
        return held_out(model, seed, x[:200], x[200:], y[:200], y[200:])

    classifiers = [qn.QMLPClassifier(), qn.DeepQMLPClassifier(), without_crz(), TUNED]
    regressors = [
        qn.QMLPRegressor(),
        qn.DeepQMLPRegressor(),
        qn.QMLPRegressor(num_qubits=3, entanglement=[]),
    ]
    regressors.append(
        GridSearchCV(KernelRidge(kernel="rbf"), {"alpha": [1e-3, 0.1], "gamma": [0.3, 3]})
    )
    rows = [("a product's sign", product, classifiers), ("three curves, R²", curves, regressors)]
    print_table(
        ["task", "QMLP", "DeepQMLP", "QMLP without CRZ", "tuned RBF kernel"],
        ([name, *(f"{over_seeds(task, m):.1%}" for m in models)] for name, task, models in rows),
    )


def robustness():
    """Fitted without noise on three quarters of a table, and scored on the rest."""
    heron = qn.noise.device_model(FakeFez())
    sets = small_tables("Iris", "two moons", "wine").values()

    def scores(model, seed, X, y):
        X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed)
        places = [{}, {"shots": 1024}, {"shots": 1024, "noise": heron}]
        return model.fit(X, y) and [model.using(**place).score(X_test, y_test) for place in places]

    def row(kind, mixes):
        means = np.mean([over_seeds(scores, kind(mix_features=mixes), *data) for data in sets], 0)
        return [kind.__name__[:-10] + ", no mix" * (not mixes), *(f"{mean:.1%}" for mean in means)]

    kinds = (qn.QMLPClassifier, qn.DeepQMLPClassifier)
    header = ["Iris, moons and wine", "exact", "1,024 shots", "those under a Heron's noise"]
    print_table(header, (row(kind, mixes) for kind in kinds for mixes in (True, False)))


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
        ("harder tables, accuracy", validation_sets.harder_tables(), classifiers),
        ("tables, R²", validation_sets.tables_to_regress(), regressors),
    ]
    header = ["validation data", "QMLP", "DeepQMLP", "QCNN", "linear", "RBF kernel"]
    print_table(header, (row(*group) for group in groups))


SECTIONS = (tables, digits, published_tables, made_up_tasks, robustness, gate_noise, validation)

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
