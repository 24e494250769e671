"""The tables and loss curves of Fan, Lau and Kwek. ``data`` is ``"phases"`` or ``"mnist"``."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from qiskit.quantum_info import Pauli, Statevector

from qiskit_qcnn_noise.datasets.phases import load_phase_states, phase_grid
from qiskit_qcnn_noise.datasets.split import Split
from qiskit_qcnn_noise.noise.injectors import AdversarialNoise, DepolarizingNoise, GaussianNoise
from qiskit_qcnn_noise.studies import recipes
from qiskit_qcnn_noise.studies.pages import Claim, Picture, Section
from qiskit_qcnn_noise.studies.plots import plot_loss_curves, plot_metric, plot_phase_diagram
from qiskit_qcnn_noise.studies.reproduction import published
from qiskit_qcnn_noise.studies.reproduction.comparison import (
    ACCURACY_TOLERANCE,
    CONCLUSIVE_ERRORS,
    LOSS_TOLERANCE,
    Effect,
    agreement,
    by_seed,
    held_if,
    listing,
    rising,
    side_by_side,
    summary_table,
    verdict,
)
from qiskit_qcnn_noise.studies.reproduction.study import Study
from qiskit_qcnn_noise.studies.results import histories

RECIPES = {"phases": recipes.phase_qcnn, "mnist": recipes.mnist_qcnn}
TEN_SEEDS = range(10)
ONE_SEED = (1,)
NOISELESS = "Noise enters training only: every loss and accuracy shown is noiseless."
OVER_TEN_SEEDS = "The same over ten seeds, which the paper does not give"
ADJOINT = "Gradients are adjoint, which follows the path of the paper's finite differences."


def train(study: Study, data: str, noise: type, levels: dict, seeds: Sequence[int]) -> pd.DataFrame:
    """Train with the paper's recipe under one kind of noise. Level 0 is no noise."""

    def recipe(level: float) -> object:
        random = noise is GaussianNoise and level > 0
        gradient = "finite_difference" if random else "adjoint"
        return RECIPES[data](noise(level) if level else None, gradient=gradient)

    return study.run(recipe, levels, getattr(study, data), seeds)


def curves(caption: str, results: pd.DataFrame, by: str) -> Picture:
    """The noiseless training loss by epoch."""
    return Picture(caption, partial(plot_loss_curves, results, by, column="clean_loss"))


def gaussian(study: Study, data: str) -> Section:
    """Tables I, IV and V, and Figs. 2, 4 to 6, 11 and 12."""
    table = published.GAUSSIAN[data]
    levels = {"sigma": study.cut(list(table.values)[1:], [1e-4])}
    clean = train(study, data, GaussianNoise, {"sigma": [0]}, TEN_SEEDS)
    noisy = train(study, data, GaussianNoise, levels, study.cut(TEN_SEEDS, range(2)))
    results = pd.concat([clean, noisy])
    losses = by_seed(results, "sigma")
    pictures = [curves("Training loss, in bands of one standard deviation", results, "sigma")]
    if data == "phases":
        first = results.drop_duplicates("sigma").set_index("sigma")["run"]
        pictures.append(_diagram("The string order, which is the label", study.phases.y_test))
        for sigma in (0, 1e-4):
            caption = f"Predicted after training on the row h2 = 0, at sigma {sigma:g}"
            exact = first[sigma].model.using()
            pictures.append(_diagram(caption, exact.predict(study.phases.X_test)))
    else:
        losses = losses.drop(columns=1e-5, errors="ignore")  # the paper finds no effect there
    return Section(
        text=f"Ten seeds{study.cut('', ' without noise and two with')}. {NOISELESS} Under "
        "noise, gradients are central differences with epsilon 1e-4 and a fresh draw for each "
        "sample and evaluation; without, they are adjoint.",
        tables={table.name: side_by_side(results, "sigma", table)},
        pictures=pictures,
        claims=[
            agreement(results, "sigma", table),
            rising("The more Gaussian noise, the higher the final loss.", losses),
        ],
    )


def epsilon(study: Study, data: str) -> Section:
    """Figs. 7 and 13."""

    def recipe(step: float) -> object:
        return RECIPES[data](GaussianNoise(1e-3), epsilon=step)

    steps = {"epsilon": study.cut([1e-4, 1e-3, 1e-2, 1e-1], [1e-4, 1e-2])}
    noisy = study.run(recipe, steps, getattr(study, data), ONE_SEED)
    clean = train(study, data, GaussianNoise, {"sigma": [0]}, ONE_SEED)
    results = pd.concat([noisy, clean.drop(columns="sigma").assign(epsilon="no noise")])
    losses, floor = by_seed(noisy, "epsilon").mean(), clean["train_loss"].item()
    recovered = (losses[1e-4] - losses[1e-2]) / (losses[1e-4] - floor)
    return Section(
        text=f"One seed, sigma 1e-3, central differences with a growing step. {NOISELESS}",
        tables={"": summary_table(results, "epsilon", data == "mnist")},
        pictures=[curves("Training loss", results, "epsilon")],
        claims=[
            Claim(
                "With epsilon 1e-2, training comes close to the noiseless run.",
                held_if(recovered >= 0.9),
                f"It closes {recovered:.1%} of the gap from {losses[1e-4]:.4g} at epsilon 1e-4 to "
                f"{floor:.4g}; we ask for 90%.",
            )
        ],
    )


def depolarizing(study: Study, data: str) -> Section:
    """Tables II, VI and VIII, and Figs. 8, 14, 16 and 24."""
    table = published.DEPOLARIZING[data]
    levels = {"p": study.cut(list(table.values), [0, 0.5])}
    every_seed = train(study, data, DepolarizingNoise, levels, study.cut(TEN_SEEDS, ONE_SEED))
    results = every_seed[every_seed["seed"].isin(ONE_SEED)]
    epochs = histories(every_seed)
    early = by_seed(epochs[epochs["epoch"] == 5], "p", "clean_loss")
    section = Section(
        text=f"{_seeds_of(study, table)} {NOISELESS} {ADJOINT}",
        tables={table.name: side_by_side(results, "p", table)},
        pictures=[curves("Training loss", results, "p")],
        claims=[rising("The larger p, the more slowly the loss falls at first (epoch 5).", early)],
    )
    if data == "phases":
        strong = by_seed(every_seed.query("p == 0 or p >= 0.2"), "p")
        section.claims.append(rising("From p = 0.2 on, the final loss is higher.", strong))
    else:
        _add_mnist_claims(section, every_seed, epochs)
    if not study.quick:
        section.tables[OVER_TEN_SEEDS] = summary_table(every_seed, "p", data == "mnist")
        if data == "phases":
            _add_table_viii(section, every_seed[every_seed["p"] <= 0.05])
    return section


def _seeds_of(study: Study, table: published.Table) -> str:
    return f"{table.name} has one seed{study.cut(', and the claims are judged over ten', '')}."


def _add_table_viii(section: Section, results: pd.DataFrame) -> None:
    table = published.DEPOLARIZING_TEN_SEEDS
    losses = by_seed(results, "p")
    change = Effect.of(losses[0.05] - losses[0])
    helps = change.size < -CONCLUSIVE_ERRORS * change.error
    room = change.room_below(LOSS_TOLERANCE * losses[0].mean())
    section.tables[table.name] = side_by_side(results, "p", table)
    section.pictures.append(curves("Training loss over ten seeds", results, "p"))
    section.claims += [
        agreement(results, "p", table),
        Claim(
            "Over ten seeds, p = 0.05 neither helps nor much harms.",
            "did not hold" if helps else verdict(room),
            f"The training loss changes by {change}; we ask for under {LOSS_TOLERANCE:.0%}.",
        ),
    ]


def _add_mnist_claims(section: Section, results: pd.DataFrame, epochs: pd.DataFrame) -> None:
    rises = epochs.groupby("run")["clean_loss"].diff() > 0
    overshoots = epochs.assign(epoch=epochs["epoch"].where(rises, epochs["epoch"].max() + 1))
    first = overshoots.pivot_table("epoch", "seed", "p", "min")
    section.tables["Fig. 16: the first epoch at which the loss rises, or one past the last"] = (
        pd.DataFrame({"paper": published.FIRST_OVERSHOOT, "ours": first.mean()})
        .sort_index()
        .reset_index(names="p")
    )
    losses, accuracies = by_seed(results, "p"), by_seed(results, "p", "test_score")
    gains = [Effect.of(losses[0] - losses[p]) for p in losses.columns[1:]]
    changes = [Effect.of(accuracies[p] - accuracies[0]) for p in accuracies.columns[1:]]
    section.claims += [
        rising("The first overshoot comes later as p grows.", first),
        Claim(
            "At each p, training ends at a lower loss than without noise.",
            verdict(*gains),
            f"{listing(losses.mean())} Lower by {', '.join(map(str, gains))}.",
        ),
        Claim(
            "The test accuracy hardly changes (by at most 2 points).",
            verdict(*(change.room_below(ACCURACY_TOLERANCE) for change in changes)),
            f"{listing(accuracies.mean(), '.1%')} Changes: {', '.join(map(str, changes))}.",
        ),
    ]


def adversarial(study: Study, data: str) -> Section:
    """Tables III and VII, and Figs. 10 and 17."""
    table = published.ADVERSARIAL[data]
    levels = {"budget": study.cut(list(table.values), [0, 0.1])}
    every_seed = train(study, data, AdversarialNoise, levels, study.cut(TEN_SEEDS, ONE_SEED))
    results = every_seed[every_seed["seed"].isin(ONE_SEED)]
    means = {OVER_TEN_SEEDS: summary_table(every_seed, "budget", data == "mnist")}
    claims = [rising("The final loss rises with the budget.", by_seed(every_seed, "budget"))]
    if data == "mnist":
        errors = 1 - by_seed(every_seed, "budget", "test_score")
        claims.append(rising("So does the share of test images that are misread.", errors))
    return Section(
        text=f"{_seeds_of(study, table)} The budget bounds the mean absolute value of the "
        f"adversary's numbers. {NOISELESS} {ADJOINT}",
        tables={table.name: side_by_side(results, "budget", table)} | study.cut(means, {}),
        pictures=[
            curves("Training loss", results, "budget"),
            Picture("Final test loss", partial(plot_metric, results, "budget", by=())),
        ],
        claims=claims,
    )


def labels(study: Study) -> Section:
    """The noiseless row of Table I with the label that the text names, and with the one we use."""
    table = published.GAUSSIAN["phases"]
    section = Section(
        text="The paper's text labels each state by the curvature of its energy along h2. That is "
        "negative, so here it is flipped and scaled to [0, 1]. Every other section uses the string "
        f"order, which is what gives the paper's tables. {ADJOINT}"
    )
    splits = {"string order": study.phases, "curvature": load_phase_states("curvature")}
    for label, split in splits.items():
        results = _noiseless(study, split, label=label)
        statement = f"The {label} gives the noiseless row of Table I."
        predicted = results["run"].iloc[0].model.predict(split.X_test)
        section.tables[f"Labelled by the {label}"] = side_by_side(results, "sigma", table)
        section.claims.append(agreement(results, "sigma", table)._replace(statement=statement))
        section.pictures += [
            _diagram(f"The {label}", split.y_test),
            _diagram(f"The {label} as predicted", predicted),
        ]
    return section


def degenerate_point(study: Study) -> Section:
    """What the choice of the one degenerate training state does to the noiseless row of Table I."""
    table, state = published.GAUSSIAN["phases"], Statevector(study.phases.X_train[0])
    parts = []
    # At h1 = h2 = 0 these operators on the chain's end commute with the Hamiltonian.
    for name, paulis in {"ours": "II", "Z0": "IZ", "X0 Z1": "ZX", "Y0 Z1": "ZY"}.items():
        X = study.phases.X_train.copy()
        X[0] = state.evolve(Pauli(paulis), [0, 1]).data
        parts.append(_noiseless(study, study.phases._replace(X_train=X), state=name))
    results = pd.concat(parts)
    return Section(
        text="One training point, h1 = h2 = 0, has four ground states. The paper keeps whichever "
        'its solver gave, as a "noisy" point; we take the one that its neighbours tend to. The '
        f"other three follow from ours by the operators named. Ten seeds. {ADJOINT}",
        tables={
            "By the state at that point": summary_table(results, "state", classifier=False),
            "Over all four": side_by_side(results, "sigma", table),
        },
    )


def _noiseless(study: Study, split: Split, **labels: str) -> pd.DataFrame:
    recipe = recipes.phase_qcnn(gradient="adjoint")
    return study.run(lambda _: recipe, {"sigma": [0]}, split, TEN_SEEDS, None, **labels)


def _diagram(caption: str, values: np.ndarray) -> Picture:
    points = pd.DataFrame(phase_grid(math.isqrt(len(values))), columns=["h1 / J", "h2 / J"])
    return Picture(caption, partial(plot_phase_diagram, values, points=points, limits=(0, 1)))
