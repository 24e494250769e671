import joblib
import numpy as np
import pytest

from qiskit_qcnn_noise.hardware.format_1_hash import former_hash

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "value",
    [
        "é" * 300,
        [None, [CUBE, CUBE.T, CUBE[:, ::2], CUBE.astype(complex), CUBE > 3, CUBE[None], CUBE[:0]]],
        [2**62, [0.5, 300, 70000, -1, np.float64(0.1), np.int64(3), CUBE.astype(int)]],
        *(["x"] * count for count in (0, 1, 1000, 1001, 1002)),
    ],
    ids=lambda value: str(len(value)),
)
def test_it_is_joblibs_hash(value):
    assert former_hash(value, 5) == joblib.hash(value)


def test_it_is_what_joblib_gave_on_python_3_11():
    value = [7, ["forward", np.eye(2), np.float64(0.5)]]
    assert former_hash(value, 4) == "f93847e823a85b87be14eec2ac333193"
