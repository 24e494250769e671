"""A network as one step of PyTorch's automatic differentiation."""

import math
from typing import Any

import numpy as np
import torch

from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.torch.cores import torchs_cores


@torch.compiler.disable  # tracing the simulator would take many seconds, and gain nothing
def evaluate(network: QuantumNetwork, rows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The outputs on the same rows under each vector of weights, as (rows, vectors, outputs)."""
    wants_slopes = torch.is_grad_enabled() and (rows.requires_grad or weights.requires_grad)
    return _Evaluation.apply(rows, weights, network, wants_slopes)


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: torch.Tensor,
        weights: torch.Tensor,
        network: QuantumNetwork,
        wants_slopes: bool,
    ) -> torch.Tensor:
        X, count = _array(rows), len(rows)
        ctx.wants_rows = wants_slopes and rows.requires_grad and rows.numel() > 0
        wants_weights = wants_slopes and weights.requires_grad and weights.numel() > 0
        ctx.pull_backs, ctx.shape = [], (count, *network.output_shape)
        # A new array, since later layers may write to it while a pull-back still reads its own.
        outputs = np.empty((count, len(weights), math.prod(network.output_shape)))
        with torchs_cores():
            for index, vector in enumerate(_array(weights) if count else ()):
                if ctx.wants_rows or wants_weights:
                    values, pull_back = network.vjp(X, vector, input_gradients=ctx.wants_rows)
                    ctx.pull_backs.append(pull_back)
                else:
                    values = network.forward(X, vector)
                outputs[:, index] = values.reshape(count, -1)
        if wants_slopes:
            ctx.save_for_backward(rows, weights)
        dtype = torch.promote_types(rows.dtype, weights.dtype).to_real()
        return _tensor(outputs, dtype, weights.device)

    @staticmethod
    def backward(ctx: Any, by_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        # `once_differentiable` would let a penalty on the gradient pass as a constant.
        if torch.is_grad_enabled():
            raise RuntimeError(
                "A quantum layer has first derivatives only, so create_graph=True cannot work."
            )
        rows, weights = ctx.saved_tensors  # raises if either was changed in place
        slopes, by_weights, by_rows = _array(by_outputs), np.zeros(weights.shape), None
        with torchs_cores():
            for index, pull_back in enumerate(ctx.pull_backs):
                share, by_weights[index] = pull_back(slopes[:, index].reshape(ctx.shape))
                if ctx.wants_rows and share is None:
                    raise RuntimeError(
                        "Only the adjoint gradient gives slopes by states, so none can reach the "
                        "layers before this one. Detach its input, or encode it in angles."
                    )
                by_rows = share if by_rows is None else np.add(by_rows, share, out=by_rows)
        if by_rows is None and ctx.needs_input_grad[0]:  # an empty input
            by_rows = np.zeros(rows.shape)
        return (
            None if by_rows is None else _tensor(by_rows, rows.dtype, rows.device),
            _tensor(by_weights, weights.dtype, weights.device),
            None,
            None,
        )


def _array(tensor: torch.Tensor) -> np.ndarray:
    dtype = torch.complex128 if tensor.is_complex() else torch.float64
    return tensor.to(dtype, memory_format=torch.contiguous_format).numpy(force=True)


def _tensor(array: np.ndarray, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(array).to(device, dtype)
