"""What our layers share: a network, its weights, and the way to another place."""

import copy
from numbers import Integral
from typing import Any, Self

import torch

from qiskit_qcnn_noise.neural_networks.network import QuantumNetwork


class QuantumModule(torch.nn.Module):
    """A module that runs ``network``, and whose one parameter is ``weight``."""

    def __init__(
        self,
        network: QuantumNetwork,
        leading: tuple[int, ...],
        device: torch.device | str | None,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__()
        self.network = _without_adversary(network)
        weight = torch.empty(*leading, network.num_weights, device=device, dtype=dtype)
        if not weight.is_floating_point():
            raise TypeError(f"dtype must be a real floating-point type, got {dtype}.")
        self.weight = torch.nn.Parameter(weight)

    def reset_parameters(self) -> None:
        """Draw the weights anew, evenly from -1 to 1, with PyTorch's generator."""
        torch.nn.init.uniform_(self.weight, -1, 1)

    def using(self, **options: Any) -> Self:
        """A copy with the same weights that runs elsewhere. See `qiskit_qcnn_noise.torch.using`."""
        return using(self, **options)

    def _describe_network(self) -> str:
        network, place = self.network, self.network.place
        settings = {
            "network": type(network).__name__,
            "num_qubits": network.num_qubits,
            "noisy": bool(place.noise.models or place.noise.on_outputs),
            "backend": place.device and place.device.name,
            "estimator": place.estimator and type(place.estimator).__name__,
            "shots": place.shots,
        }
        return ", ".join(f"{name}={value}" for name, value in settings.items() if value)


def using[Model: torch.nn.Module](model: Model, **options: Any) -> Model:
    """A copy of a model, with the same weights, whose quantum layers all run elsewhere.

    What is not named goes back to exact. Only ``max_error``, a demand on accuracy, is kept.

    Args:
        model: A quantum layer, or any module that holds some.
        **options: Those of `QuantumNetwork`, such as ``noise``, ``shots``, ``backend`` and
            ``gradient``. Under one ``seed``, each layer still draws noise of its own.

    Example:
        >>> import qiskit_qcnn_noise as qn
        >>> model = torch.nn.Sequential(qn.torch.QuantumLayer(qn.QMLP(3, 2)), torch.nn.Softmax(-1))
        >>> using(model, shots=100)[0].network.place.shots
        100
    """
    layers = [module for module in model.modules() if isinstance(module, QuantumModule)]
    if not layers:
        raise ValueError(f"This {type(model).__name__} holds no quantum layer to move.")
    seed, moved = options.pop("seed", None), {}
    for index, network in enumerate(dict.fromkeys(layer.network for layer in layers)):
        own_seed = int(seed) + index if isinstance(seed, Integral) else seed
        moved[id(network)] = _without_adversary(_moved(network, seed=own_seed, **options))
    return copy.deepcopy(model, moved)  # which takes them for the copies that it has made already


def _moved(network: QuantumNetwork, **options: Any) -> QuantumNetwork:
    options.setdefault("max_error", network.place.simulation.max_error)
    there = QuantumNetwork([(stage.task, stage.sums) for stage in network.chain.stages], **options)
    twin = copy.copy(network)
    twin.place, twin.chain, twin._objectives = there.place, there.chain, {}
    twin.gradient_settings = there.gradient_settings
    twin.__dict__.pop("gradient", None)  # chosen for the old place
    return twin


def _without_adversary(network: QuantumNetwork) -> QuantumNetwork:
    if network.place.noise.adversary:
        raise ValueError("AdversarialNoise needs labels, which a layer does not get.")
    return network


def check_network(network: Any) -> QuantumNetwork:
    """Refuse anything but one of our networks."""
    if not isinstance(network, QuantumNetwork):
        raise TypeError(
            f"network must be one of ours, such as a CircuitNetwork, got {type(network).__name__}."
        )
    return network
