from . import datasets as datasets, gradients as gradients, noise as noise, studies as studies
from .circuits.special_unitary import SpecialUnitaryGate as SpecialUnitaryGate
from .gradients.estimator_gradients import (
    AdjointGradient as AdjointGradient,
    FiniteDifferenceGradient as FiniteDifferenceGradient,
)
from .hardware.budget import QPUCapError as QPUCapError
from .hardware.device_options import DeviceOptions as DeviceOptions
from .models.attack import attack as attack
from .models.base import Model as Model
from .models.circuit import (
    CircuitClassifier as CircuitClassifier,
    CircuitRegressor as CircuitRegressor,
)
from .models.cost import estimate_cost as estimate_cost
from .models.files import load as load, save as save
from .models.qcnn import QCNNClassifier as QCNNClassifier, QCNNRegressor as QCNNRegressor
from .models.qmlp import (
    DeepQMLPClassifier as DeepQMLPClassifier,
    DeepQMLPRegressor as DeepQMLPRegressor,
    QMLPClassifier as QMLPClassifier,
    QMLPRegressor as QMLPRegressor,
)
from .models.supervised import Classifier as Classifier, Regressor as Regressor
from .neural_networks.circuit_network import CircuitNetwork as CircuitNetwork
from .neural_networks.losses import (
    BinaryCrossEntropy as BinaryCrossEntropy,
    CrossEntropy as CrossEntropy,
    SquaredError as SquaredError,
)
from .neural_networks.qcnn import QCNN as QCNN
from .neural_networks.qmlp import QMLP as QMLP, DeepQMLP as DeepQMLP
from .noise.injectors import (
    AdversarialNoise as AdversarialNoise,
    DepolarizingNoise as DepolarizingNoise,
    GaussianNoise as GaussianNoise,
    OutputNoise as OutputNoise,
)
from .optimizers.step_rules import Adagrad as Adagrad, Adam as Adam, BoldDriver as BoldDriver
from .primitives.exact_estimator import ExactEstimator as ExactEstimator
from .primitives.noisy_estimator import NoisyEstimator as NoisyEstimator
from .simulator.costs import TooLargeError as TooLargeError
from .storage.registry import register as register
from .studies.sweeps import sweep as sweep

__version__: str
