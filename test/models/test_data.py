"""Data as people have it gives the result of its clean form, or an error that says why not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy.sparse import csr_array

import qiskit_qcnn_noise as qn

RNG = np.random.default_rng(0)
X = RNG.integers(0, 50, (24, 4)).astype(float)
y = (X[:, 0] > 25).astype(int)
FRAME = pd.DataFrame(X, columns=["age", "height", "mass", "score"])
KINDS = [qn.QMLPClassifier, qn.DeepQMLPClassifier, qn.QCNNClassifier]


def fit(kind, rows, labels=y, **options):
    return kind(max_iter=5, random_state=0, **options).fit(rows, labels)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows",
    [
        X.tolist(),
        X.astype(np.float32),
        X.astype(np.uint8),
        X.astype(object),
        np.broadcast_to(X, X.shape),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        FRAME,
        FRAME.astype({"age": "Int64", "height": "Float32", "mass": int}).astype(
            {"mass": "category"}
        ),
    ],
)
def test_forms_of_x(kind, rows):
    assert_array_equal(fit(kind, rows).predict_proba(rows), fit(kind, X).predict_proba(X))


@pytest.mark.parametrize(
    "labels",
    [
        2 * y - 1,
        y * 2**60 + 2**61 + 1,
        y.astype(bool),
        np.array(["no", "yes"])[y].tolist(),
        pd.Series(y + 7, dtype="Int64"),
        pd.Series(y, dtype="boolean"),
        pd.Series(np.array(["a", "b"])[y], dtype="string"),
        pd.Series(pd.Categorical.from_codes(1 - y, ["b", "a", "unused"])),
        pd.Categorical(y + 3),
    ],
)
def test_labels_come_back_as_given(labels):
    model, plain = fit(qn.QMLPClassifier, X, labels), fit(qn.QMLPClassifier, X)
    given = [list(labels)[list(y).index(index)] for index in (0, 1)]
    assert model.predict(X).tolist() == [given[index] for index in plain.predict(X)]
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert model.score(X, labels) == plain.score(X, y)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([np.nan] + [1.0] * 23, "NaN"),
        (pd.array([None] + [1] * 23, dtype="Int64"), "NaN"),
        ([1.0] * 23 + [np.inf], "infinity"),
        (["tall"] * 24, "not made of real numbers"),
        (pd.date_range("2020", periods=24), "not made of real numbers"),
    ],
)
def test_a_bad_column_is_named(kind, column, cause):
    with pytest.raises(ValueError, match=f"'height'.*{cause}"):
        fit(kind, FRAME.assign(height=column))


def test_missing_labels_and_shuffled_columns_are_errors():
    with pytest.raises(ValueError, match="missing value, first in row 2"):
        fit(qn.QMLPClassifier, X, pd.Series([0, 1, None] * 8, dtype="Int64"))
    with pytest.raises(ValueError, match="same order"):
        fit(qn.QMLPClassifier, FRAME).predict(FRAME[FRAME.columns[::-1]])


@pytest.mark.parametrize("kind", KINDS)
def test_a_constant_column_says_nothing(kind):
    first, second = (fit(kind, np.column_stack([X, np.full(24, value)])) for value in (0, 0.1))
    rows = np.column_stack([X, RNG.normal(size=24)])
    assert_allclose(first.predict_proba(rows), second.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("kind", [qn.QMLPRegressor, qn.DeepQMLPRegressor, qn.QCNNRegressor])
def test_one_row_and_several_targets(kind):
    assert_allclose(
        kind(random_state=0).fit(X[:1], [[3.0, -40]]).predict(X[:1]), [[3, -40]], atol=0.01
    )


@pytest.mark.parametrize("kind", KINDS)
def test_values_beyond_the_training_range_do_not_wrap_around(kind):
    line = np.linspace(0, 1, 30)[:, None]
    model = kind(random_state=0).fit(line, line[:, 0] > 0.5)
    beyond = np.geomspace(1e-3, 1e12, 200)[:, None]
    assert model.predict(1 + beyond).all()
    assert not model.predict(-beyond).any()


def test_the_qcnn_keeps_sign_and_length_by_default():
    rows = np.array([1.0, 2, 3, 4]) * np.repeat([-1, 0, 1, 2], 3)[:, None]
    labels = np.repeat(range(4), 3)
    assert qn.QCNNClassifier(random_state=0).fit(rows, labels).score(rows, labels) == 1
    with pytest.raises(ValueError, match="all zero"):
        qn.QCNNClassifier(encoding="amplitude").fit(rows, labels)


@pytest.mark.parametrize("kind", [float, complex])
def test_an_all_zero_state_is_named_by_its_row_in_a_long_input(kind):
    rows = np.ones((200_000, 8), kind)
    model = qn.QCNNRegressor(encoding="amplitude", max_iter=0).fit(rows[:2], [0, 1])
    rows[-1] = 0
    for call in (model.predict, lambda rows: model.network_.forward(rows, model.weights_)):
        with pytest.raises(ValueError, match="Row 199999 is all zero"):
            call(rows)


def test_image_stacks_and_states_for_the_qcnn():
    images = X.reshape(24, 2, 2)
    assert_array_equal(
        fit(qn.QCNNClassifier, images).predict_proba(images),
        fit(qn.QCNNClassifier, X).predict_proba(X),
    )
    circuits = [real_amplitudes(3, reps=1).assign_parameters(np.resize(row / 20, 6)) for row in X]
    vectors = [Statevector(circuit) for circuit in circuits]
    states = np.array([vector.data for vector in vectors])
    expected = fit(qn.QCNNClassifier, states).predict_proba(states)
    for rows in (vectors, circuits):
        assert_allclose(fit(qn.QCNNClassifier, rows).predict_proba(rows), expected, atol=1e-7)
    with pytest.raises(ValueError, match="encodes real features"):
        fit(qn.QCNNClassifier, states.real, encoding="offset").predict(states)
    with pytest.raises(ValueError, match="2, 4, 8"):
        fit(qn.QCNNClassifier, states[:, :7])


def real_states(width):
    """Two classes of states, each with the arbitrary sign that ``eigh`` gives."""
    rows = np.eye(width)[y] + RNG.normal(size=(24, width)) * 0.3 / width**0.5
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.float32, np.float16, pd.DataFrame, list, lambda rows: rows.round(2)],
)
@pytest.mark.parametrize("width", [2, 256])
def test_real_rows_that_look_like_states_need_a_choice(form, width):
    with pytest.raises(ValueError, match="encoding='amplitude'.*encoding='coherent'"):
        fit(qn.QCNNClassifier, form(real_states(width)))


def test_both_choices_for_such_rows_can_be_made():
    rows = real_states(8)
    states, features = (fit(qn.QCNNClassifier, rows, encoding=e) for e in ("amplitude", "offset"))
    expected = fit(qn.QCNNClassifier, rows.astype(complex)).predict_proba(rows)
    assert_allclose(states.predict_proba(-rows), expected, atol=1e-7)
    assert np.abs(features.predict_proba(-rows) - features.predict_proba(rows)).max() > 0.1
    assert fit(qn.QCNNClassifier, real_states(6)).n_features_in_ == 6


@pytest.mark.parametrize("kind", [qn.QMLPRegressor, qn.DeepQMLPRegressor, qn.QCNNRegressor])
@pytest.mark.parametrize("size", [1e-310, 1e-200, 1e200, 3e306])
def test_the_size_of_x_and_y_does_not_matter(kind, size):
    rows, targets = 2 * X - 49, X[:, :2] + [1, -20]
    plain, sized = fit(kind, rows, targets), fit(kind, rows * size, targets * size)
    assert_allclose(sized.predict(rows * size) / size, plain.predict(rows), atol=1e-6)
    assert sized.score(rows * size, targets * size) == pytest.approx(plain.score(rows, targets))
    assert_array_equal(fit(kind, X, np.full(24, size)).predict(X), size)


@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.QCNNRegressor])
def test_sparse_targets_are_refused_with_a_way_out(kind):
    with pytest.raises(ValueError, match="Sparse y.*toarray"):
        fit(kind, X, csr_array(np.eye(2)[y]))


def mixed_rows(qubits):
    """States of two classes that differ only in how mixed they are."""
    labels, size = np.arange(24) % 2, 2**qubits
    shares = RNG.uniform(0, 0.2, 24) + 0.7 * labels
    pure = np.full((size, size), 1 / size)
    return np.array([(1 - p) * pure + p * np.eye(size) / size for p in shares]), labels


@pytest.mark.parametrize("qubits", [1, 3])
def test_mixed_states_are_learnt_in_every_form(qubits, tmp_path):
    rows, labels = mixed_rows(qubits)
    model = qn.QCNNClassifier(max_iter=30, random_state=0).fit(rows.astype(complex), labels)
    assert (model.network_.num_qubits, model.n_features_in_) == (3, 2**qubits)
    assert model.score([DensityMatrix(row) for row in rows], labels) == 1
    listed = qn.QCNNClassifier(max_iter=30, random_state=0)
    assert_array_equal(listed.fit(list(map(DensityMatrix, rows)), labels).weights_, model.weights_)
    qn.save(model, tmp_path / "model.qnn")
    assert_array_equal(qn.load(tmp_path / "model.qnn").predict(rows), labels)
    state = Statevector.from_label("r" * qubits)
    assert_allclose(model.predict_proba([state]), model.predict_proba([DensityMatrix(state)]))


def test_a_regressor_learns_from_mixed_states_batch_by_batch():
    rows, _ = mixed_rows(3)
    targets, model = rows[:, 0, 1], qn.QCNNRegressor(random_state=0)
    for _ in range(100):
        model.partial_fit(rows.astype(complex), targets)
    assert model.score(rows, targets) > 0.9


@pytest.mark.parametrize("encoding", ["auto", "amplitude"])
def test_real_matrices_that_look_like_mixed_states_need_a_choice(encoding):
    with pytest.raises(ValueError, match=r"density matrices.*astype\(complex\).*'coherent'"):
        fit(qn.QCNNClassifier, *mixed_rows(2), encoding=encoding)


@pytest.mark.parametrize("kind", [qn.QMLPClassifier, qn.DeepQMLPClassifier])
@pytest.mark.parametrize("form", [DensityMatrix, lambda row: Statevector(row[0]), np.complex128])
def test_models_of_features_refuse_states(kind, form):
    rows, labels = mixed_rows(2)
    with pytest.raises(ValueError, match="QCNN"):
        fit(kind, [form(row) for row in rows], labels)
