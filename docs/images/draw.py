"""Redraw the manual's pictures, reusing the runs that ``qcnn-noise reproduce`` left in a folder.

python docs/images/draw.py results          # overview.png, from the quick run
python docs/images/draw.py results MNIST    # reproduction.png, from the full one
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies.report import STYLE
from qiskit_qcnn_noise.studies.reproduction.qcnn import ONE_SEED, train
from qiskit_qcnn_noise.studies.reproduction.study import Study


def overview(out: str) -> Figure:
    names = ["phases-gaussian", "iris-gate-noise"]
    phases, iris = qn.studies.reproduce(names, quick=True, out=out, verbose=False)
    study = Study(Path(out), progress=False)
    noises = {
        "none": (qn.GaussianNoise, 0),
        "Gaussian": (qn.GaussianNoise, 1e-4),
        "depolarizing": (qn.DepolarizingNoise, 0.5),
        "adversarial": (qn.AdversarialNoise, 0.1),
    }
    runs = pd.concat(
        train(study, "phases", kind, {"level": [level]}, ONE_SEED).assign(noise=name)
        for name, (kind, level) in noises.items()
    )
    figure = Figure(figsize=(10.5, 3.1), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    qn.studies.plot_loss_curves(runs, "noise", column="clean_loss", ax=left)
    left.set(title="A 9-qubit QCNN trained under noise", ylabel="training loss", ylim=(0, None))
    left.legend(left.lines, noises, ncols=2, loc="upper right", borderaxespad=0)
    left.set_ylim(top=1.25 * left.get_ylim()[1])
    phases.pictures[2].draw(ax=middle).set_title("The phase diagram that it predicts")
    iris.pictures[0].draw(ax=right).set(title="Iris under gate noise", ylabel="loss")
    return figure


def reproduction(out: str, mnist: str) -> Figure:
    panels = {  # which of each experiment's pictures, and its title
        "phases-gaussian": (0, "Phase states, Gaussian noise"),
        "mnist-gaussian": (0, "MNIST, Gaussian noise"),
        "mnist-depolarizing": (0, "MNIST, depolarizing noise"),
        "phases-ratios": (0, "Phase states, gradient ratios"),
        "mnist-ratios": (0, "MNIST, gradient ratios"),
        "stand-ins-gate-noise": (2, "Stand-ins, the 17 closest pairs"),
    }
    sections = qn.studies.reproduce(list(panels), mnist=mnist, out=out, verbose=False)
    figure = Figure(figsize=(10.5, 6), layout="constrained")
    axes = figure.subplots(2, 3).flat
    for section, (index, title), ax in zip(sections, panels.values(), axes, strict=True):
        section.pictures[index].draw(ax=ax).set_title(title)
    return figure


if __name__ == "__main__":
    draw = overview if len(sys.argv) == 2 else reproduction
    with rc_context(STYLE | {"axes.titlesize": 10.5, "axes.titleweight": "bold"}):
        draw(*sys.argv[1:]).savefig(Path(__file__).with_name(f"{draw.__name__}.png"), dpi=130)
