"""The experiments by name. The command line lists them, so this imports nothing heavy."""

from typing import NamedTuple


class Experiment(NamedTuple):
    """A title, the ``module.function`` that runs it, and the data set it is given, if any."""

    title: str
    function: str
    data: str | None = None


EXPERIMENTS = {
    "phases-gaussian": Experiment("Phase states: Gaussian noise", "qcnn.gaussian", "phases"),
    "phases-depolarizing": Experiment(
        "Phase states: depolarizing noise", "qcnn.depolarizing", "phases"
    ),
    "phases-adversarial": Experiment(
        "Phase states: adversarial noise", "qcnn.adversarial", "phases"
    ),
    "phases-epsilon": Experiment("Phase states: the difference step", "qcnn.epsilon", "phases"),
    "phases-variance": Experiment("Phase states: update variance", "updates.variance", "phases"),
    "phases-ratios": Experiment("Phase states: gradient ratios", "updates.ratios", "phases"),
    "phases-labels": Experiment("Phase states: the two labels", "qcnn.labels"),
    "phases-degenerate": Experiment("Phase states: the degenerate point", "qcnn.degenerate_point"),
    "mnist-gaussian": Experiment("MNIST: Gaussian noise", "qcnn.gaussian", "mnist"),
    "mnist-depolarizing": Experiment("MNIST: depolarizing noise", "qcnn.depolarizing", "mnist"),
    "mnist-adversarial": Experiment("MNIST: adversarial noise", "qcnn.adversarial", "mnist"),
    "mnist-epsilon": Experiment("MNIST: the difference step", "qcnn.epsilon", "mnist"),
    "mnist-variance": Experiment("MNIST: update variance", "updates.variance", "mnist"),
    "mnist-ratios": Experiment("MNIST: gradient ratios", "updates.ratios", "mnist"),
    "iris-layers": Experiment("Iris: QMLP clean and on FakeMelbourne", "qmlp.iris_layers"),
    "iris-depth": Experiment("Iris: QMLP and DeepQMLP by depth", "qmlp.iris_depth"),
    "iris-gate-noise": Experiment("Iris: both models under gate noise", "qmlp.iris_gate_noise"),
    "stand-ins": Experiment("Stand-in sets: the 72 runs", "qmlp.stand_ins"),
    "stand-ins-gate-noise": Experiment("Stand-in sets: gate noise", "qmlp.stand_ins_gate_noise"),
    "digits": Experiment("scikit-learn's digits: the QCNN", "beyond.digits"),
    "qcnn-channels": Experiment("The QCNN under damping and gate noise", "beyond.qcnn_channels"),
    "every-noise": Experiment("All three models under each noise", "beyond.every_noise"),
}
QUICK = (
    "phases-gaussian",
    "phases-depolarizing",
    "phases-adversarial",
    "digits",
    "iris-gate-noise",
)
