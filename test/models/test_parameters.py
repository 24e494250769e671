"""Each parameter acts or is refused, and a model uses the same ones wherever it goes."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate, real_amplitudes, z_feature_map
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import depolarizing_error
from qiskit_machine_learning.optimizers import COBYLA

import qiskit_qcnn_noise as qn

X = np.random.default_rng(0).uniform(size=(12, 2))
y = np.arange(12) % 2
SHORT = {"max_iter": 2, "random_state": 0}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (qn.QMLPClassifier, {"compare_clean_loss": True}),
        (qn.QMLPClassifier, {"tol": 0.1, "optimizer": "adam"}),
        (qn.QMLPClassifier, {"tol": 0.1, "optimizer": COBYLA()}),
        (qn.QMLPClassifier, {"batch_size": 4, "optimizer": "bfgs"}),
        (qn.QMLPClassifier, {"validation_fraction": 0.3}),
        (qn.QMLPClassifier, {"n_iter_no_change": 3}),
        (qn.QMLPClassifier, {"gradient": "spsa", "optimizer": "cobyla"}),
        (qn.QMLPClassifier, {"epsilon": 0.1, "optimizer": COBYLA()}),
        (qn.QMLPClassifier, {"epsilon": 0.1, "gradient": "adjoint"}),
        (qn.QMLPClassifier, {"gradient": "nonsense", "max_iter": 0}),
        (qn.QMLPClassifier, {"num_layers": 3, "ansatz": real_amplitudes(2)}),
        (qn.QMLPClassifier, {"reencode": "no"}),
        (qn.QMLPClassifier, {"feature_range": "robust"}),
        (qn.QCNNClassifier, {"bias": True, "readout": "x"}),
        (qn.QCNNClassifier, {"alpha": 5.0, "readout": "x"}),
    ],
)
def test_a_parameter_that_cannot_act_is_refused_by_name(kind, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        kind(**options).fit(X, y)


def test_partial_fit_keeps_a_checkpoint_and_refuses_early_stopping(tmp_path):
    model = qn.QMLPRegressor(checkpoint=tmp_path / "fit.qnn").partial_fit(X, y).partial_fit(X, y)
    assert_array_equal(qn.load(tmp_path / "fit.qnn").weights_, model.weights_)
    with pytest.raises(ValueError, match="early_stopping"):
        model.set_params(early_stopping=True).partial_fit(X, y)


@pytest.mark.parametrize(
    ("kind", "change"),
    [(qn.QMLPClassifier, {"feature_range": (0, 1)}), (qn.QCNNClassifier, {"encoding": "angle"})],
)
def test_going_on_refuses_another_scaling(kind, change, tmp_path):
    model = kind(**SHORT).fit(X, y).set_params(warm_start=True, **change)
    for each in (model, reloaded(model, tmp_path)):
        with pytest.raises(ValueError, match=f"{next(iter(change))} cannot change"):
            each.fit(X, y)


def reloaded(model, folder):
    qn.save(model, folder / "model.qnn")
    return qn.load(folder / "model.qnn")


def copies(model, folder):
    """Those that must predict as the model does."""
    return [
        reloaded(model, folder),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        model.mitigate(p=0),
        copy.copy(model).set_params(mitigation=0.0),
    ]


def more_noise(model):
    model.add_all_qubit_quantum_error(depolarizing_error(0.5, 1), "ry", warnings=False)


def own_circuit():
    encoding = z_feature_map(2, reps=1)
    return qn.CircuitClassifier(
        encoding.compose(real_amplitudes(2)),
        list(encoding.parameters),
        observables=[SparsePauliOp("ZI"), SparsePauliOp("IZ")],
    )


def noisy():
    return qn.QMLPClassifier(noise=[qn.noise.depolarizing_model(0.01, 0.02)])


EDITS = {
    "noise model": (noisy, "noise", lambda noise: more_noise(noise[0])),
    "noise list": (noisy, "noise", lambda noise: noise.append(qn.DepolarizingNoise(0.5))),
    "circuit": (own_circuit, "circuit", lambda circuit: circuit.x(0)),
    "inputs": (own_circuit, "input_params", list.reverse),
    "observable": (own_circuit, "observables", lambda each: each[0].coeffs.fill(3)),
    "ansatz": (
        lambda: qn.DeepQMLPClassifier(ansatz=real_amplitudes(2), mix_features=False),
        "ansatz",
        lambda c: c.x(0),
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_in_place_counts_only_once_it_is_set(edit, tmp_path):
    make, name, change = EDITS[edit]
    model, untouched = (make().set_params(**SHORT).fit(X, y) for _ in range(2))
    change(getattr(model, name))
    for each in (model, *copies(model, tmp_path)):
        assert_array_equal(each.predict_proba(X), untouched.predict_proba(X))
    assert model.refit_head(X, y).mean_loss(X, y) == untouched.refit_head(X, y).mean_loss(X, y)

    given, loaded = getattr(model, name), reloaded(model, tmp_path)
    expected = untouched.set_params(warm_start=True).fit(X, y).weights_
    assert_array_equal(loaded.set_params(warm_start=True).fit(X, y).weights_, expected)
    with pytest.warns(UserWarning, match=f"{name} was edited in place"):
        assert_array_equal(model.set_params(warm_start=True).fit(X, y).weights_, expected)
    assert getattr(model, name) is given

    model.set_params(**{name: given}, max_iter=0).fit(X, y)
    assert abs(model.mean_loss(X, y) - untouched.mean_loss(X, y)) > 1e-4
    assert reloaded(model, tmp_path).mean_loss(X, y) == model.mean_loss(X, y)


def test_using_and_set_params_take_noise_as_it_is_then(tmp_path):
    noise, model = qn.noise.depolarizing_model(0.01, 0.02), qn.QMLPClassifier(**SHORT).fit(X, y)
    expected = model.using(noise=copy.deepcopy(noise)).predict_proba(X)
    first, second = model.using(noise=noise), model.set_params(noise=noise)
    more_noise(noise)
    for each in (second, *copies(second, tmp_path), *copies(first, tmp_path)):
        assert_array_equal(each.predict_proba(X), expected)
    assert np.abs(first.using(noise=noise).predict_proba(X) - expected).max() > 1e-3


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(TypeError, match="not saved.*shots"):
        reloaded(qn.QMLPClassifier(**SHORT).fit(X, y).set_params(shots=-1), tmp_path)
    assert not list(tmp_path.iterdir())


def test_copies_keep_the_gradient_rule(tmp_path):
    model = qn.QMLPClassifier(gradient="spsa", epsilon=0.25, **SHORT).fit(X, y)
    for each in (*copies(model, tmp_path), model.using(shots=10), model.refit_head(X, y)):
        assert each.network_.gradient == qn.gradients.SPSA(0.25)
    assert model.set_params(epsilon=0.5).network_.gradient == qn.gradients.SPSA(0.5)


@pytest.mark.parametrize("gradient", [None, "adjoint", "finite_difference"])
def test_only_training_needs_a_gradient_rule(gradient):
    feature, weight, circuit = Parameter("x"), Parameter("w"), QuantumCircuit(1)
    circuit.ry(feature, 0)
    circuit.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), weight), [0])
    model = qn.CircuitClassifier(circuit, [feature], gradient=gradient, **SHORT).fit(X[:, :1], y)
    foreign = model.using(estimator=StatevectorEstimator())
    assert foreign.mean_loss(X[:, :1], y) == pytest.approx(model.mean_loss(X[:, :1], y))
    refitted = (each.refit_head(X[:, :1], y).predict_proba(X[:, :1]) for each in (model, foreign))
    assert_allclose(*refitted, atol=1e-5)
    if gradient == "adjoint":
        with pytest.raises(ValueError, match="adjoint"):
            foreign.fit(X[:, :1], y)
