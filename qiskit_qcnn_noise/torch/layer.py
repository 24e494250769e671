"""Any of our networks as a layer."""

import math
from typing import Any

import torch

from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.torch.autograd import evaluate
from qiskit_qcnn_noise.torch.module import QuantumModule, check_network


class QuantumLayer(QuantumModule):
    """A layer that runs a network on the last axis of its input, as ``Linear`` does a matrix.

    Args:
        network: Any of our networks. It says where the circuits run, and under what noise.
        initial_weights: The weights to start from. By default they are drawn from -1 to 1.
        device: Where ``weight`` and the outputs live. The simulator always works on the CPU.
        dtype: That of ``weight``. The simulator always works in double precision.

    Attributes:
        weight: The network's weights, with those of its head.

    Example:
        >>> import qiskit_qcnn_noise as qn
        >>> layer = QuantumLayer(qn.QMLP(3, 2))
        >>> layer(torch.rand(7, 5, 3)).shape
        torch.Size([7, 5, 2])
    """

    def __init__(
        self,
        network: QuantumNetwork,
        initial_weights: Any = None,
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(check_network(network), (), device, dtype)
        if initial_weights is None:
            self.reset_parameters()
            return
        given = torch.asarray(initial_weights, dtype=self.weight.dtype, requires_grad=False)
        if given.shape != self.weight.shape:
            raise ValueError(
                f"initial_weights must hold the network's {network.num_weights} weights, got the "
                f"shape {tuple(given.shape)}."
            )
        with torch.no_grad():
            self.weight.copy_(given)

    def forward(self, inputs: torch.Tensor | None = None) -> torch.Tensor:
        """From (..., inputs) to (..., outputs). A network without inputs needs no argument."""
        network = self.network
        inputs = self.weight.new_empty(0) if inputs is None else inputs
        if not isinstance(inputs, torch.Tensor):
            raise TypeError(f"The input must be a tensor, got {type(inputs).__name__}.")
        if inputs.shape[-1:] != (network.num_inputs,):
            raise ValueError(
                f"The input's last axis must hold {network.num_inputs} values, got the shape "
                f"{tuple(inputs.shape)}."
            )
        batch = inputs.shape[:-1]
        rows = inputs.reshape(math.prod(batch), network.num_inputs)
        return evaluate(network, rows, self.weight[None]).view(*batch, *network.output_shape)

    def extra_repr(self) -> str:
        network = self.network
        sizes = f"num_inputs={network.num_inputs}, output_shape={network.output_shape}"
        return f"{sizes}, {self._describe_network()}"
