"""A convolution whose filters are circuits."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork
from qiskit_qcnn_noise.torch.autograd import evaluate
from qiskit_qcnn_noise.torch.filters import draw_filters_in_place, filter_network
from qiskit_qcnn_noise.torch.module import QuantumModule, check_network
from qiskit_qcnn_noise.utils.checks import check_choice, check_count

type Sizes = int | Sequence[int]

_DEFAULT_QUBITS = 4


class QuantumConv2d(QuantumModule):
    """A layer that slides small circuits over an image, as ``Conv2d`` slides its filters.

    A filter is one network with weights of its own. It takes a patch, flattened as (channels,
    height, width), and each of its outputs is a channel. There are as many filters as it takes to
    fill ``out_channels``.

    In the default filter each qubit starts in the plus state, and each value of the patch turns it,
    about Y and Z in turn, by that value times a trained scale. Trained RZZ gates then couple
    neighbours, and each qubit is read along a trained axis. It suits values of about 1 in size.

    Args:
        in_channels: Those of the images.
        out_channels: Those of the result.
        kernel_size: The patch's side, or its height and width.
        stride: The step from patch to patch, likewise.
        padding: The zeros to add on each side, likewise; or ``"valid"`` or ``"same"``.
        dilation: The step between a patch's pixels, likewise.
        groups: Split the channels into so many groups, each with filters of its own.
        num_qubits: The width of the default filter: 4, or a group's output channels if fewer.
        network: Your own filter: any of our networks that takes a patch's values.
        device: As in `QuantumLayer`.
        dtype: Likewise.
        **options: Those of `QuantumNetwork` for the default filter, such as ``noise``, ``shots``
            and ``backend``. Your own network brings its own.

    Attributes:
        weight: A row of the network's weights for each filter.

    Example:
        >>> convolution = QuantumConv2d(3, 8, kernel_size=2, stride=2)
        >>> convolution(torch.rand(5, 3, 12, 10)).shape
        torch.Size([5, 8, 6, 5])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        num_qubits: int | None = None,
        network: QuantumNetwork | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **options: Any,
    ) -> None:
        groups, kernel = check_count("groups", groups), _pair("kernel_size", kernel_size)
        patch_size = _per_group("in_channels", in_channels, groups) * math.prod(kernel)
        channels = _per_group("out_channels", out_channels, groups)
        is_default = network is None
        if network is None:
            width = min(_DEFAULT_QUBITS, channels) if num_qubits is None else num_qubits
            network = filter_network(patch_size, check_count("num_qubits", width), **options)
        else:
            unused = [*options, *["num_qubits"] * (num_qubits is not None)]
            _check_filter(check_network(network), patch_size, channels, unused)
        filters = groups * math.ceil(channels / math.prod(network.output_shape))
        super().__init__(network, (filters,), device, dtype)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = kernel, _pair("stride", stride)
        self.dilation, self._is_default = _pair("dilation", dilation), is_default
        self.padding = (
            check_choice("padding", padding, ("valid", "same"))
            if isinstance(padding, str)
            else _pair("padding", padding, low=0)
        )
        if padding == "same" and self.stride != (1, 1):
            raise ValueError(f"padding='same' needs a stride of 1, got {stride!r}.")
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weights anew, with PyTorch's generator; from -1 to 1 for your own network."""
        if self._is_default:
            draw_filters_in_place(self.weight, self.network.num_inputs, self.network.num_qubits)
        else:
            super().reset_parameters()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """From (..., in_channels, height, width) to (..., out_channels, height, width)."""
        if images.shape[-3:-2] != (self.in_channels,):
            raise ValueError(
                f"The input must have the shape (..., {self.in_channels}, height, width), got "
                f"{tuple(images.shape)}."
            )
        patches, outputs = self._patches(images), []
        places, channels = patches.shape[:-3], self.out_channels // self.groups
        groups = zip(patches.chunk(self.groups, -3), self.weight.chunk(self.groups), strict=True)
        for group, weights in groups:
            rows = group.reshape(math.prod(places), self.network.num_inputs)
            outputs.append(evaluate(self.network, rows, weights).flatten(1)[:, :channels])
        return torch.cat(outputs, 1).view(*places, self.out_channels).movedim(-1, -3).contiguous()

    def _patches(self, images: torch.Tensor) -> torch.Tensor:
        """A view of the padded images, as (..., rows, columns, channels, height, width)."""
        spans = [d * (k - 1) + 1 for k, d in zip(self.kernel_size, self.dilation, strict=True)]
        if isinstance(self.padding, str):
            totals = [span - 1 if self.padding == "same" else 0 for span in spans]
        else:
            totals = [2 * size for size in self.padding]
        margins = [(total // 2, total - total // 2) for total in totals]
        padded = functional.pad(images, (*margins[1], *margins[0]))
        if padded.shape[-2] < spans[0] or padded.shape[-1] < spans[1]:
            raise ValueError(
                f"A patch spans {tuple(spans)} pixels, but the padded images have only "
                f"{tuple(padded.shape[-2:])}."
            )
        for span, step in zip(spans, self.stride, strict=True):
            padded = padded.unfold(-2, span, step)
        return padded[..., :: self.dilation[0], :: self.dilation[1]].movedim(-5, -3)

    def extra_repr(self) -> str:
        defaults = {"kernel_size": None, "stride": None, "padding": (0, 0), "dilation": (1, 1)}
        shown = (
            f"{name}={getattr(self, name)!r}"
            for name, default in (defaults | {"groups": 1}).items()
            if getattr(self, name) != default
        )
        return ", ".join(
            [f"{self.in_channels}, {self.out_channels}", *shown, self._describe_network()]
        )


def _pair(name: str, sizes: Sizes, low: int = 1) -> tuple[int, int]:
    both = sizes if isinstance(sizes, Sequence) else (sizes, sizes)
    if len(both) != 2:
        raise ValueError(f"{name} must be an integer or a pair of them, got {sizes!r}.")
    return check_count(name, both[0], low), check_count(name, both[1], low)


def _per_group(name: str, channels: int, groups: int) -> int:
    if check_count(name, channels) % groups:
        raise ValueError(f"{name} must be a multiple of groups, got {channels} and {groups}.")
    return channels // groups


def _check_filter(
    network: QuantumNetwork, patch_size: int, channels: int, unused: list[str]
) -> None:
    outputs = math.prod(network.output_shape)
    if unused:
        raise ValueError(
            f"{', '.join(unused)} would have no effect beside network. Set that on the network."
        )
    if network.num_inputs != patch_size:
        raise ValueError(
            f"A patch has {patch_size} values, but the network takes {network.num_inputs}."
        )
    if channels % outputs:
        raise ValueError(
            f"Each filter gives {outputs} channels, which does not divide the {channels} wanted of "
            "a group."
        )
    if channels > outputs and not network.num_weights:
        raise ValueError(
            f"Without weights all filters are equal, so a group has {outputs} channels to give, "
            f"not {channels}."
        )
