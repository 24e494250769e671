"""What the papers lack, kept small: one seed, the adjoint gradient, and a stated subset of data."""

from functools import partial
from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.noise import builders
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise, DepolarizingNoise, GaussianNoise
from qiskit_qcnn_noise.studies import recipes
from qiskit_qcnn_noise.studies.pages import Picture, Section
from qiskit_qcnn_noise.studies.plots import plot_metric
from qiskit_qcnn_noise.studies.reproduction.comparison import heading, summary_table
from qiskit_qcnn_noise.studies.reproduction.qcnn import ONE_SEED, TEN_SEEDS, curves
from qiskit_qcnn_noise.studies.reproduction.study import Study

_DIGITS = "scikit-learn's 8 x 8 digits (not MNIST), 1 against as many of the rest"


def _digits_qcnn(noise: Any = None) -> Any:
    return recipes.mnist_qcnn(noise, gradient="adjoint")


def digits(study: Study) -> Section:
    """The paper's MNIST recipe on images that need no download."""
    X, X_test, y, y_test = study.digits
    results = study.run(lambda _: _digits_qcnn(), {"model": ["QCNN"]}, study.digits, TEN_SEEDS)
    table = summary_table(results, "model")
    baseline = LogisticRegression(max_iter=1000).fit(X, y)
    table.loc[1, ["model", "train accuracy", "test accuracy"]] = (
        "logistic regression",
        f"{baseline.score(X, y):.4f}",
        f"{baseline.score(X_test, y_test):.4f}",
    )
    return Section(
        text=f"The paper's MNIST recipe on {_DIGITS}: 6 qubits, {len(y)} images to train and "
        f"{len(y_test)} to test, ten seeds, adjoint gradients. The paper has no figure "
        "for this set.",
        tables={"": table},
        pictures=[curves("Training loss, in bits", results, "model")],
    )


def _before_and_after(
    study: Study, recipe: Any, noises: dict[Any, Any], data: Split, **labels: Any
) -> pd.DataFrame:
    """Score under each noise a model that was trained without it, and one trained under it."""
    conditions = {
        key: {"noise": noise}
        for key, noise in noises.items()
        if not isinstance(noise, AdversarialNoise)
    }
    run: Any = partial(study.run, data=data, seeds=ONE_SEED, **labels)
    clean = run(lambda _: recipe(None), {"noise": ["none"]}, conditions=conditions)
    noisy = run(lambda key: recipe(noises[key]), {"noise": noises}, conditions={"as trained": None})
    clean = clean.assign(noise=clean["condition"], trained="clean")
    return pd.concat([clean, noisy.assign(trained="noisy")]).drop(columns="condition")


def _by_training(results: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    table = results.pivot_table(metrics, "noise", "trained", sort=False)
    table.columns = [f"{heading(metric)}: trained {how}" for metric, how in table.columns]
    return table.reset_index()


def qcnn_channels(study: Study) -> Section:
    """The QCNN paper has no noise inside a circuit, and names damping as the next step."""
    X, X_test, y, y_test = study.phases
    subset = Split(X[::2], X_test[::25], y[::2], y_test[::25])
    levels = study.cut((0.0001, 0.0003, 0.001), (0.001,))
    channels = {
        "amplitude damping": builders.amplitude_damping_model,
        "depolarizing gates": lambda level: builders.depolarizing_model(level / 10, level),
    }
    section = Section(
        text="The phase states: every second training state and every 25th test state. The level "
        "is the probability of damping after every gate, or of depolarizing after a two-qubit "
        "gate (a tenth of it after a one-qubit gate). Each gate in the synthesis of an SU(N) "
        "block has its noise. Losses are taken under the noise, of a "
        "model trained without it (clean) and of one trained under it (noisy). One seed, adjoint "
        "gradients."
    )
    for name, channel in channels.items():
        noises = {0: None} | {level: channel(level) for level in levels}
        recipe = partial(recipes.phase_qcnn, gradient="adjoint")
        results = _before_and_after(study, recipe, noises, subset, channel=name)
        section.tables[name.capitalize()] = _by_training(results, ["train_loss", "test_loss"])
        draw = partial(plot_metric, results, "noise", "test_loss", "trained")
        section.pictures.append(Picture(name.capitalize(), draw))
    return section


def every_noise(study: Study) -> Section:
    """Each model under each paper's noise, and under the other kinds that Aer describes."""
    noises = {
        "none": None,
        "Gaussian, sigma 0.05": GaussianNoise(0.05),
        "depolarizing, p 0.2": DepolarizingNoise(0.2),
        "adversarial, budget 0.05": AdversarialNoise(0.05),
        "gate depolarizing, 0.1% and 1%": recipes.gate_noise(),
        "amplitude damping, 0.5%": builders.amplitude_damping_model(0.005),
        "thermal, T1 = T2 = 100 µs": builders.thermal_model(100e-6, 100e-6),
        "readout, 2% and 8%": builders.readout_model(0.02, 0.08),
        "over-rotation by 0.05": builders.coherent_model(0.05),
    }
    noises = study.cut(noises, dict(list(noises.items())[:5]))
    X, y = study.iris
    iris = Split(*train_test_split(X, y, test_size=0.4, stratify=y, random_state=0))
    models = {
        "QCNN on the digits": (_digits_qcnn, study.digits),
        "QMLP on Iris": (lambda noise: recipes.qmlp(4).set_params(noise=noise), iris),
        "DeepQMLP on Iris": (lambda noise: recipes.deep_qmlp(4).set_params(noise=noise), iris),
    }
    section = Section(
        text=f"The QCNN takes {_DIGITS}; QMLP and DeepQMLP have four layers in all and take 90 "
        "flowers of Iris to train and 60 to test. Scores are taken under the noise, except that "
        "the adversary acts in training only. One seed, adjoint gradients."
    )
    for name, (recipe, data) in models.items():
        results = _before_and_after(study, recipe, noises, data, model=name)
        section.tables[name] = _by_training(results, ["test_loss", "test_score"])
    return section
