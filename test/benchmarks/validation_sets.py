"""The data that the defaults are chosen on. No row of it is in a test set of `accuracy`."""

import numpy as np
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

import qiskit_qcnn_noise as qn
from test.benchmarks.timing import MNIST


def _split(X, y, train):
    return qn.datasets.Split(*train_test_split(X, y, train_size=train, random_state=7))


def _images(digits, train, held, side):
    """Both parts come from MNIST's training images."""
    X, _, y, _ = qn.datasets.load_mnist(
        MNIST, digits, train_size=train + held, test_size=10, image_size=side, seed=7
    )
    return _split(X, y, train)


def _components(digits, train, count):
    X, X_held, y, y_held = _images(digits, train, 1000, 16)
    pca = PCA(count, random_state=7).fit(X)
    return qn.datasets.Split(pca.transform(X), pca.transform(X_held), y, y_held)


def _correlated(features, classes, gap, train):
    """Skewed measurements of a few hidden causes, as in many small real tables."""
    rng = np.random.default_rng([features, classes])
    y = rng.integers(classes, size=train + 1000)
    causes = gap * rng.normal(size=(classes, 4))[y] + rng.normal(size=(len(y), 4))
    X = causes @ rng.normal(size=(4, features)) / 2 + 0.6 * rng.normal(size=(len(y), features))
    return _split(np.where(np.arange(features) % 2, X, np.exp(0.3 * X)), y, train)


def _plane(rule, train, blur):
    rng = np.random.default_rng(7)
    X = rng.uniform(-1, 1, (train + 1000, 2))
    return _split(X + blur * rng.normal(size=X.shape), rule(*X.T).astype(int), train)


def _clusters(features, informative, classes, train):
    X, y = datasets.make_classification(
        train + 1000, features, n_informative=informative, n_classes=classes, random_state=7
    )
    return _split(X, y, train)


def tables_to_classify():
    diabetes, progress = datasets.load_diabetes(return_X_y=True)
    return {
        "moons, blurred": _split(*datasets.make_moons(1200, noise=0.25, random_state=7), 200),
        "moons, sharp": _split(*datasets.make_moons(1300, noise=0.12, random_state=8), 300),
        "rings": qn.datasets.make_stand_in("rings", size=300, seed=7),
        "band": qn.datasets.make_stand_in("band", size=300, seed=7),
        "xor": _plane(lambda a, b: a * b > 0, 200, 0.08),
        "wave": _plane(lambda a, b: b > 0.5 * np.sin(5 * a), 300, 0.05),
        "shells": _split(
            *datasets.make_gaussian_quantiles(n_samples=1300, n_features=4, random_state=7), 300
        ),
        "clusters, 6": _clusters(6, 3, 2, 300),
        "clusters, 15": _clusters(15, 5, 3, 400),
        "correlated, 4": _correlated(4, 3, 2.0, 120),
        "correlated, 12": _correlated(12, 3, 1.6, 140),
        "correlated, 24": _correlated(24, 2, 1.4, 400),
        "diabetes, halves": _split(diabetes, progress > np.median(progress), 220),
        "3 digits, 12 components": _components((0, 1, 7), 150, 12),
        "4 against 9, 6 x 6": _images((4, 9), 400, 1000, 6),
        "5 digits, 7 x 7": _images(range(5), 600, 1000, 7),
    }


def _made(make, *sizes):
    X, scores = make(np.random.default_rng(sizes), 1050, *sizes)
    return _split(X, (scores > np.median(scores)).astype(int), 250)


def _slab(rng, count, features):
    """A plane, with an empty margin."""
    X = rng.uniform(-1, 1, (2 * count, features))
    heights = X @ rng.uniform(0.3, 1, features)
    far = np.abs(heights) > np.quantile(np.abs(heights), 0.1)
    return X[far][:count], heights[far][:count]


def _teacher(rng, count, features, causes):
    """A small random network of hidden causes, which the features show bent."""
    hidden = rng.normal(size=(count, causes))
    units = np.tanh(hidden @ rng.normal(size=(causes, 8)) + rng.normal(size=8))
    X = np.tanh(
        hidden @ rng.normal(size=(causes, features)) / causes**0.5 + rng.normal(size=features)
    )
    return X, units @ rng.normal(size=8)


def _wedges(rng, count, features, planes):
    """The parity of some planes, in three dimensions that the features mix."""
    hidden = rng.normal(size=(count, 3))
    heights = hidden @ rng.normal(size=(3, planes)) + rng.normal(size=planes)
    scores = np.prod(np.sign(heights), axis=1) + 1e-3 * rng.normal(size=count)
    return hidden @ rng.normal(size=(3, features)), scores


def _threads(rng, count, features, waves):
    """Two copies of a winding curve, a small step apart."""
    phases = rng.uniform(0, np.pi, (count, 1)) * np.arange(1, waves + 1)
    X = np.hstack([np.cos(phases), np.sin(phases)]) @ rng.normal(size=(2 * waves, features))
    side, step = rng.permutation(count) % 2, rng.normal(size=features)
    return X / waves**0.5 + 0.12 * side[:, None] * step + 0.02 * rng.normal(size=X.shape), side


def _product(rng, count, features):
    """The product of two columns among idle ones."""
    X = (
        rng.normal(size=(count, features))
        if features % 2
        else rng.uniform(-1, 1, (count, features))
    )
    return X, np.prod(X[:, rng.permutation(features)[:2]], axis=1)


def harder_tables():
    """Two classes and 250 rows, from families that call for very different penalties."""
    families = {
        _slab: [(3,), (9,), (18,)],
        _teacher: [(3, 5), (7, 3), (10, 10), (14, 4), (19, 7)],
        _wedges: [(6, 2), (9, 4), (11, 7), (12, 12)],
        _threads: [(2, 3), (4, 2), (4, 7), (5, 12), (3, 9), (8, 6), (16, 4)],
        _product: [(5,), (8,), (11,)],
    }
    return {
        f"{make.__name__[1:]}, {sizes}": _made(make, *sizes)
        for make, each in families.items()
        for sizes in each
    }


def tables_to_regress():
    rng = np.random.default_rng(7)
    line = rng.uniform(-3, 3, (1150, 1))
    return {
        "diabetes": _split(*datasets.load_diabetes(return_X_y=True), 250),
        "friedman 1": _split(*datasets.make_friedman1(1300, noise=1, random_state=7), 300),
        "friedman 2": _split(*datasets.make_friedman2(1200, noise=50, random_state=7), 200),
        "friedman 3": _split(*datasets.make_friedman3(1200, noise=0.1, random_state=7), 200),
        "linear": _split(*datasets.make_regression(1100, 8, noise=40, random_state=7), 100),
        "sine": _split(line, np.sin(2 * line[:, 0]) + 0.2 * rng.normal(size=1150), 150),
    }


def images_to_classify():
    return {
        "1 against the rest": _images(1, 2000, 4000, 16),
        "7 against the rest": _images(7, 2000, 2000, 16),
        "3 against 5, few": _images((3, 5), 200, 2000, 16),
        "ten digits, 8 x 8": _images(range(10), 1500, 2000, 8),
        "ten digits, 16 x 16": _images(range(10), 10_000, 4000, 16),
    }


def states_to_regress():
    """Trained on the row h2 = 0, and held-out at random points, which lie off the test grid."""
    points = np.random.default_rng(7).uniform((0, -1.6), (1.6, 1.6), (400, 2))
    row = qn.datasets.phase_grid()[:51] * [1, 0]
    found = {}
    for sites in (7, 9):
        X, y = qn.datasets.make_phase_states(np.vstack([row, points]), num_qubits=sites)
        found[f"phases, {sites} sites"] = qn.datasets.Split(X[:51], X[51:], y[:51], y[51:])
    found["phases, scattered"] = _split(X[51:], y[51:], 60)
    return found
