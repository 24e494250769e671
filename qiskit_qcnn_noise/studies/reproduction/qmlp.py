"""The experiments of Alam and Ghosh. Depth counts the layers of all circuits together."""

from functools import partial
from typing import Any

import pandas as pd
lazy from qiskit_ibm_runtime.fake_provider import FakeMelbourneV2

from qiskit_qcnn_noise.datasets.stand_ins import STAND_INS, make_stand_in
from qiskit_qcnn_noise.noise.calibration import device_model
from qiskit_qcnn_noise.studies import recipes
from qiskit_qcnn_noise.studies.pages import Claim, Picture, Section, with_error
from qiskit_qcnn_noise.studies.plots import plot_decision_regions, plot_loss_curves, plot_metric
from qiskit_qcnn_noise.studies.reproduction.comparison import (
    Effect,
    by_seed,
    held_if,
    summary_table,
    verdict,
)
from qiskit_qcnn_noise.studies.reproduction.study import Study

MODELS = {"QMLP": recipes.qmlp, "DeepQMLP": recipes.deep_qmlp}
DEPTHS = (4, 6, 8)
SCALES = (0.25, 0.5, 1, 2, 4)
IRIS_SEEDS = range(10)
SHOTS = 10_000
CLOSEST_PAIRS = 17
_PUBLISHED_GAINS = {2: (20.86, 1.12), 4: (25.3, 7.93)}  # by scale: % less loss, % more accuracy
_GATE_NOISE = (
    "Trained without noise, then scored on the training data with depolarizing errors of 0.1% "
    f"after each one-qubit gate and 1% after each CRZ, times a scale, at {SHOTS:,} shots."
)


def _both_models(
    study: Study, data: Any, depths: tuple[int, ...], seeds: range, **options: Any
) -> pd.DataFrame:
    return pd.concat(
        study.run(recipe, {"depth": depths}, data, seeds, model=name, **options)
        for name, recipe in MODELS.items()
    )


def _gate_noise() -> dict[float, dict[str, Any]]:
    noisy = {scale: {"noise": recipes.gate_noise(scale), "shots": SHOTS} for scale in SCALES}
    return {0: {}} | noisy


def _change(before: pd.Series, after: pd.Series) -> Effect:
    """The change of the mean from ``before`` to ``after`` in percent, and its paired error."""
    ratio = after.mean() / before.mean()
    residuals = pd.Series(after.to_numpy() - ratio * before.to_numpy())
    return Effect(100 * (ratio - 1), 100 * residuals.sem() / before.mean())


def _percent(change: Effect) -> str:
    return "{:+.1f} ± {:.1f}%".format(*change)


def _better(statement: str, loss: Effect, accuracy: Effect) -> Claim:
    """The claim that the loss falls and the accuracy rises."""
    evidence = f"Loss {_percent(loss)}, accuracy {_percent(accuracy)}."
    return Claim(statement, verdict(-loss, accuracy), evidence)


def iris_layers(study: Study) -> Section:
    """Figs. 3 and 5."""
    layers, seeds = {"depth": (1, 2, 3, 4)}, study.cut(IRIS_SEEDS, range(2))
    device = {"noise": device_model(FakeMelbourneV2()), "shots": SHOTS}
    results = study.run(
        recipes.qmlp, layers, study.iris, seeds, {"exact": {}, "FakeMelbourne": device}
    )
    early = study.run(
        lambda depth: recipes.qmlp(depth).set_params(max_iter=20),
        layers,
        study.iris,
        seeds,
        epochs=20,
    )
    noisy = results[results["condition"] == "FakeMelbourne"]

    def deepening(runs: pd.DataFrame, metric: str) -> Effect:
        return _change(*(runs.loc[runs["depth"] == depth, metric] for depth in (1, 4)))

    rows = [
        ("loss after 20 epochs, exact", "-56.3%", deepening(early, "train_loss")),
        ("accuracy after 20 epochs, exact", "+1.35%", deepening(early, "train_score")),
        ("loss on FakeMelbourne", "+8.99%", deepening(noisy, "train_loss")),
        ("accuracy on FakeMelbourne", "-4.62%", deepening(noisy, "train_score")),
    ]
    changes = pd.DataFrame(rows, columns=["", "paper", "ours"])
    loss, accuracy, noisy_loss, noisy_accuracy = changes["ours"]
    return Section(
        text=f"{len(seeds)} seeds, where the paper has one; adjoint gradients. The device's noise "
        f"is simulated on the circuit as transpiled for it, at {SHOTS:,} shots.",
        tables={
            "From one layer to four": changes.assign(ours=changes["ours"].map(_percent)),
            "After 50 epochs": summary_table(results, ["condition", "depth"]),
        },
        pictures=[
            Picture("Training loss", partial(plot_loss_curves, results, "depth")),
            Picture("Final loss", partial(plot_metric, results, "depth", "train_loss")),
        ],
        claims=[
            _better("Without noise, four layers beat one.", loss, accuracy),
            Claim(
                "On the device, four layers have a higher loss than one.",
                verdict(noisy_loss),
                f"{_percent(noisy_loss)}.",
            ),
            Claim(
                "On the device, four layers have a lower accuracy than one.",
                verdict(-noisy_accuracy),
                f"{_percent(noisy_accuracy)}.",
            ),
        ],
    )


def iris_depth(study: Study) -> Section:
    """Fig. 6(a) and (b)."""
    results = _both_models(study, study.iris, DEPTHS, IRIS_SEEDS)
    deepest = results[results["depth"] == 8]
    pairs = (by_seed(deepest, "model", metric) for metric in ("train_loss", "train_score"))
    loss, accuracy = (Effect.of(pair["DeepQMLP"] - pair["QMLP"]) for pair in pairs)
    return Section(
        text="Ten seeds and adjoint gradients. DeepQMLP has two circuits.",
        tables={"": summary_table(results, ["depth", "model"])},
        pictures=[
            Picture(f"{name}: training loss", partial(plot_loss_curves, runs, "depth"))
            for name, runs in results.groupby("model", sort=False)
        ],
        claims=[
            Claim(
                'At 8 layers the two models differ by "below 1%", which we read as 0.01.',
                verdict(loss.room_below(0.01), accuracy.room_below(0.01)),
                f"DeepQMLP minus QMLP: {loss} in loss, {accuracy} in accuracy.",
            )
        ],
    )


def iris_gate_noise(study: Study) -> Section:
    """The paper's comparison under gate noise, on real data."""
    results = _both_models(study, study.iris, (8,), IRIS_SEEDS, conditions=_gate_noise())
    return _resilience(
        f"Eight layers in all, ten seeds, adjoint gradients. {_GATE_NOISE} The paper's "
        "figures are from its synthetic sets, not from Iris.",
        {"Iris": results},
    )


def _stand_in_runs(study: Study, **options: Any) -> pd.DataFrame:
    seeds = study.cut(range(3), range(1))
    return pd.concat(
        _both_models(study, make_stand_in(name), DEPTHS, seeds, set=name, **options)
        for name in STAND_INS
    )


def stand_ins(study: Study) -> Section:
    """Figs. 6(c), 6(d), 7 and 8."""
    results = _stand_in_runs(study)
    untrained = (results["train_loss"] >= 0.2).sum()
    poor = ((results["test_loss"] >= 0.25) | (results["test_score"] <= 0.9)).sum()
    pictures = []
    deepest = results.query("model == 'DeepQMLP' and depth == 8")
    for name, runs in deepest.groupby("set", sort=False):
        X, _, y, _ = make_stand_in(name)
        draw = partial(plot_decision_regions, runs["run"].iloc[0].model, X, y)
        pictures.append(Picture(f"The stand-in {name!r}, and DeepQMLP's regions at 8 layers", draw))
    return Section(
        text="The paper shows its four sets only as a figure, so these are stand-ins of the same "
        f"size with curved boundaries. {len(results)} runs with adjoint gradients.",
        tables={
            "By model": summary_table(results, ["depth", "model"]),
            "By set": summary_table(results, "set"),
        },
        pictures=pictures,
        claims=[
            Claim(
                "All runs but three end with a training loss under 0.2.",
                held_if(untrained <= 3),
                f"{untrained} of {len(results)} do not.",
            ),
            Claim(
                "All but three have a test loss under 0.25 and a test accuracy over 90%.",
                held_if(poor <= 3),
                f"{poor} of {len(results)} do not.",
            ),
        ],
    )


def stand_ins_gate_noise(study: Study) -> Section:
    """Fig. 9, and the paper's headline."""
    results = _stand_in_runs(study, conditions=_gate_noise()).set_index(["set", "depth", "seed"])
    exact = results[results["condition"] == 0]
    shallow, deep = (exact.loc[exact["model"] == name, "train_loss"] for name in MODELS)
    closest = (shallow - deep).abs().nsmallest(CLOSEST_PAIRS).index
    return _resilience(
        f"{_GATE_NOISE} A pair is a QMLP and a DeepQMLP of one set, depth and seed. The paper "
        f"reports the {CLOSEST_PAIRS} pairs that are closest without noise.",
        {
            f"all {len(deep)} pairs": results.reset_index(),
            f"the {len(closest)} closest pairs": results[results.index.isin(closest)].reset_index(),
        },
    )


def _resilience(text: str, selections: dict[str, pd.DataFrame]) -> Section:
    section = Section(text=text)
    for name, runs in selections.items():
        results = runs.rename(columns={"condition": "noise scale"})
        rows, gains = [], {}
        for scale, at_scale in results.groupby("noise scale"):
            shallow, deep = (at_scale[at_scale["model"] == model] for model in MODELS)
            loss, accuracy = (_change(shallow[m], deep[m]) for m in ("train_loss", "train_score"))
            gains[scale] = loss, accuracy
            paper = _PUBLISHED_GAINS.get(scale)
            row = {"scale": scale}
            for model, part in zip(MODELS, (shallow, deep), strict=True):
                losses = part["train_loss"]
                row[f"{model} loss"] = with_error(losses.mean(), losses.sem())
            row["loss: paper"] = paper and f"-{paper[0]}%"
            row["loss: ours"] = _percent(loss)
            row["accuracy: paper"] = paper and f"+{paper[1]}%"
            row["accuracy: ours"] = _percent(accuracy)
            rows.append(row)
        section.tables[f"DeepQMLP against QMLP, on {name}"] = pd.DataFrame(rows)
        for metric, words in {"train_loss": "Loss", "train_score": "Accuracy"}.items():
            draw = partial(plot_metric, results, "noise scale", metric, "model")
            section.pictures.append(Picture(f"{words} on {name}", draw))
        for scale in _PUBLISHED_GAINS:
            statement = f"At {scale}x noise DeepQMLP has lower loss and higher accuracy, on {name}."
            section.claims.append(_better(statement, *gains[scale]))
    return section
