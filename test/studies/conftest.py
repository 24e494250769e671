import numpy as np
import pytest
from matplotlib.figure import Figure

import qiskit_qcnn_noise as qn


@pytest.fixture(scope="session")
def data():
    X, X_test, y, y_test = qn.datasets.make_stand_in("disc", size=12)
    return {"X": X, "y": y, "X_test": X_test, "y_test": y_test}


@pytest.fixture(scope="session")
def tiny():
    return qn.QMLPClassifier(num_layers=1, max_iter=3, optimizer=qn.Adagrad(0.5))


@pytest.fixture(scope="session")
def results(tiny, data):
    levels = {p: qn.DepolarizingNoise(p) for p in np.array([0.5, 0.0, 0.2])}
    grid = {"noise": levels, "num_layers": [1, 2]}
    return qn.sweep(tiny, grid, **data, seeds=3, n_jobs=1, progress=False)


@pytest.fixture
def ax():
    return Figure().subplots()
