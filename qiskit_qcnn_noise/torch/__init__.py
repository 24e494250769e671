"""Our networks as layers of PyTorch."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "qiskit_qcnn_noise.torch needs PyTorch, which comes with the extra 'torch'. In a clone, "
        "run: pip install '.[torch]'",
        name="torch",
    ) from None

from qiskit_qcnn_noise.torch.convolution import QuantumConv2d
from qiskit_qcnn_noise.torch.layer import QuantumLayer
from qiskit_qcnn_noise.torch.module import using

__all__ = ["QuantumConv2d", "QuantumLayer", "using"]
