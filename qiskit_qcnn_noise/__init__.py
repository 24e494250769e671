"""Train quantum neural networks under noise with Qiskit."""

from qiskit_qcnn_noise.utils.lazy import lazy_exports
from qiskit_qcnn_noise.utils.version import VERSION

__version__ = VERSION

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "circuits.special_unitary": ["SpecialUnitaryGate"],
        "gradients.estimator_gradients": ["AdjointGradient", "FiniteDifferenceGradient"],
        "hardware.options": ["DeviceOptions"],
        "hardware.price": ["QPUCapError"],
        "models.attack": ["attack"],
        "models.circuit": ["CircuitClassifier", "CircuitRegressor"],
        "models.cost": ["estimate_cost"],
        "models.files": ["load", "save"],
        "models.qcnn": ["QCNNClassifier", "QCNNRegressor"],
        "models.qmlp": [
            "DeepQMLPClassifier",
            "DeepQMLPRegressor",
            "QMLPClassifier",
            "QMLPRegressor",
        ],
        "neural_networks.circuit_network": ["CircuitNetwork"],
        "neural_networks.losses": ["BinaryCrossEntropy", "CrossEntropy", "SquaredError"],
        "neural_networks.qcnn": ["QCNN"],
        "neural_networks.qmlp": ["QMLP", "DeepQMLP"],
        "noise.injectors": ["AdversarialNoise", "DepolarizingNoise", "GaussianNoise"],
        "optimizers.step_rules": ["Adagrad", "Adam", "BoldDriver"],
        "primitives.exact_estimator": ["ExactEstimator"],
        "primitives.noisy_estimator": ["NoisyEstimator"],
        "simulator.costs": ["TooLargeError"],
        "studies.sweeps": ["sweep"],
    },
    subpackages=["datasets", "gradients", "noise", "studies"],
)
