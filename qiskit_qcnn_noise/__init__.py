"""Train quantum neural networks under noise with Qiskit."""

import lazy_loader

from qiskit_qcnn_noise.utils.version import VERSION

__version__ = VERSION

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
