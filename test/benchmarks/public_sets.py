"""The tables that the accuracy benchmarks test on. No default is chosen on them."""

import numpy as np
from sklearn import datasets

from test.benchmarks.timing import SHARED

PUBLISHED = SHARED / "qml-benchmarks" / "tables.npz"


def small_tables(*names):
    """The rows and labels of those that are named, or of all."""
    tables = {
        "Iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "two moons": datasets.make_moons(400, noise=0.15, random_state=0),
        "circles": datasets.make_circles(400, noise=0.1, factor=0.5, random_state=0),
    }
    return {name: tables[name] for name in names or tables}


def published_tasks():
    """The 114 sets of Bowles, Ahmed and Schuld by task, each as (X, X_test, y, y_test)."""
    arrays, tasks = np.load(PUBLISHED), {}
    for task, size in sorted({tuple(key.split("/")[:2]) for key in arrays}):
        X, X_test, y, y_test = (
            arrays[f"{task}/{size}/{k}"] for k in ("X", "X_test", "y", "y_test")
        )
        tasks.setdefault(task, []).append((X, X_test, y.astype(int), y_test.astype(int)))
    return tasks
