"""What every loader returns."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    """Training and test data, in the order of scikit-learn's ``train_test_split``."""

    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray
