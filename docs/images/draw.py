"""Redraw overview.png from the runs that ``qcnn-noise reproduce --quick`` left in a folder.

python docs/images/draw.py results
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies.pages import STYLE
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


if __name__ == "__main__":
    with rc_context(STYLE | {"axes.titlesize": 10.5, "axes.titleweight": "bold"}):
        overview(sys.argv[1]).savefig(Path(__file__).with_name("overview.png"), dpi=130)
