import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from qiskit_qcnn_noise.datasets import STAND_INS, make_stand_in


@pytest.mark.parametrize(("name", "classes"), list(zip(STAND_INS, (2, 2, 3, 3), strict=True)))
def test_sets_are_balanced_separable_and_not_linear(name, classes):
    X, X_test, y, y_test = make_stand_in(name)
    assert X.shape == X_test.shape == (180, 2)
    assert np.abs([X, X_test]).max() <= 1
    assert np.bincount(y).tolist() == np.bincount(y_test).tolist() == [180 // classes] * classes
    assert SVC(C=100).fit(X, y).score(X_test, y_test) > 0.95
    assert LogisticRegression().fit(X, y).score(X_test, y_test) < 0.8


def test_the_seed_fixes_the_draw():
    first, again, other = (make_stand_in("disc", seed=seed).X_train for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first, other).any()
