"""What noise does to single steps of the QCNN's training, against the paper's derivations."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from qiskit_qcnn_noise.noise import formulas
from qiskit_qcnn_noise.noise.injectors import DepolarizingNoise, GaussianNoise
from qiskit_qcnn_noise.studies.pages import Claim, Picture, Section
from qiskit_qcnn_noise.studies.plots import plot_gradient_ratios
from qiskit_qcnn_noise.studies.reproduction.comparison import (
    STANDARD_ERRORS,
    Effect,
    held_if,
    listing,
    rising,
    verdict,
)
from qiskit_qcnn_noise.studies.reproduction.qcnn import ONE_SEED, RECIPES, TEN_SEEDS
from qiskit_qcnn_noise.studies.reproduction.study import Study

_WINDOWS = {"phases": ((-0.5, 2), 0.8), "mnist": ((0, 1.5), 0.9)}  # and the share said to be in it


def variance(study: Study, data: str) -> Section:
    """Eqs. 18, 21 and A1, and Appendix D."""
    split, seeds = getattr(study, data), study.cut(TEN_SEEDS, ONE_SEED)
    X, y = split.X_train, split.y_train

    def first_step(sigma: float) -> Any:
        return RECIPES[data](GaussianNoise(sigma) if sigma else None).set_params(max_iter=1)

    results = study.run(first_step, {"sigma": [0, 1e-5, 1e-4, 1e-3]}, (X, y), seeds, epochs=1)
    weights = {
        sigma: np.array([run.model.weights_ for run in runs])
        for sigma, runs in results.groupby("sigma")["run"]
    }
    clean, recipe = weights.pop(0), first_step(0)
    starts = [clone(recipe).set_params(max_iter=0, random_state=seed).fit(X, y) for seed in seeds]
    rows, excesses = [], []
    for sigma, noisy in weights.items():
        step = (sigma, recipe.optimizer.learning_rate, recipe.epsilon)
        squares = (noisy - clean) ** 2
        if data == "phases":
            outputs = [model.predict(X) for model in starts]
            predicted = [formulas.update_variance(*step, each, each, y) for each in outputs]
            bound = formulas.squared_error_variance_bound(*step, len(y))
        else:
            bound = formulas.cross_entropy_variance_bound(*step, len(y))
            right = [model.predict_proba(X)[np.arange(len(y)), y] for model in starts]
            predicted = [bound * np.mean(2 / each**2) for each in right]
        ratios = pd.Series((squares / np.array(predicted)[:, None]).ravel())
        excesses.append(Effect.of(pd.Series(squares.ravel()) - bound))
        rows.append((sigma, squares.mean(), np.mean(predicted), ratios.mean(), ratios.sem(), bound))
    side, equation = ("upper", 18) if data == "phases" else ("lower", 21)
    table = pd.DataFrame(
        rows, columns=["sigma", "measured", "predicted", "ratio", "error", "bound"]
    )
    by_sigma = table.set_index("sigma")
    slack = by_sigma["measured"] / by_sigma["bound"]
    return Section(
        text="The first step of training with central differences, with noise minus without, over "
        f"all weights and {study.cut('ten seeds', 'one seed')}. The prediction is the "
        "paper's formula on the noiseless outputs before that step.",
        tables={
            "Variance of one weight's update": table.rename(columns={"bound": f"{side} bound"})
        },
        claims=[
            Claim(
                f"The variance is as predicted, within {STANDARD_ERRORS} standard errors.",
                held_if(((table["ratio"] - 1).abs() < STANDARD_ERRORS * table["error"]).all()),
                f"Measured over predicted. {listing(by_sigma['ratio'])}",
            ),
            Claim(
                f"It keeps to the {side} bound of Eq. {equation}.",
                verdict(*(-each if side == "upper" else each for each in excesses)),
                f"Measured over the bound. {listing(slack)}",
            ),
        ],
    )


def ratios(study: Study, data: str) -> Section:
    """Figs. 9 and 15."""
    (low, high), share = _WINDOWS[data]
    found = {
        p: _gradient_ratios(study, data, p) for p in study.cut((0.05, 0.1, 0.2, 0.5), (0.1, 0.5))
    }
    medians = pd.Series({p: np.median(values) for p, values in found.items()}).rename_axis("p")
    inside = pd.Series({p: np.mean((low <= each) & (each <= high)) for p, each in found.items()})
    early = pd.Series({p: np.median(values[:5]) for p, values in found.items()})
    table = pd.DataFrame(
        {
            "1 - p": 1 - medians.index,
            "median": medians,
            "median of the first 5 epochs": early,
            f"share in [{low}, {high}]": inside,
        }
    )
    draw = partial(plot_gradient_ratios, found, limits=(low, high))
    shrinking = 1 - medians.to_frame().T
    return Section(
        text="Each weight's adjoint gradient under depolarizing noise, over its gradient without, "
        "after each epoch of training under that noise. One seed.",
        tables={"": table.rename_axis("p").reset_index()},
        pictures=[Picture("Dotted lines mark 1 - p", draw)],
        claims=[
            rising("Gradients shrink as p grows (1 minus the median ratio).", shrinking),
            Claim(
                "Most are scaled by about 1 - p (the median lies within 0.05 of it).",
                held_if((table["median"] - table["1 - p"]).abs().max() < 0.05),
                listing(medians),
            ),
            Claim(
                f"Over {share:.0%} of the ratios lie in [{low}, {high}].",
                held_if((inside > share).all()),
                listing(inside.rename_axis("p"), ".1%"),
            ),
        ],
    )


def _gradient_ratios(study: Study, data: str, p: float) -> np.ndarray:
    """A row for each epoch. A sweep does not keep each epoch's weights, so the fit is made here."""
    X, _, y, _ = getattr(study, data)
    path: list[np.ndarray] = []
    model = RECIPES[data](DepolarizingNoise(p), gradient="adjoint")
    model.set_params(random_state=ONE_SEED[0], callback=lambda weights, _: path.append(weights))
    networks = model.fit(X, y).network_, model.using().network_
    noisy, clean = (
        np.array([network.loss_and_gradient(X, y, weights, loss=model.loss)[1] for weights in path])
        for network in networks
    )
    matters = np.abs(clean).max(axis=0) > 1e-12  # some weights may have no effect on the output
    return noisy[:, matters] / clean[:, matters]
