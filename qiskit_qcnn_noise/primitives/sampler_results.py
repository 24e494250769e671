"""A sampler's results, in the forms that Qiskit and qiskit-machine-learning read."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BitArray, DataBin, SamplerPubResult

from qiskit_qcnn_noise.circuits.measured_bits import network_bits
from qiskit_qcnn_noise.primitives.distributions import Distribution


class BitRoles:
    """Where a circuit's classical bits go: into its registers, and into a network's outcome."""

    def __init__(self, circuit: QuantumCircuit, sources: dict[int, int]) -> None:
        self.registers = {
            register.name: [circuit.find_bit(clbit).index for clbit in register]
            for register in circuit.cregs
        }
        self.held = [sources.get(bit) for bit in range(circuit.num_clbits)]
        self.outcome = network_bits(circuit, sources)
        self.final = None if circuit.layout is None else circuit.layout.final_index_layout()


class CountedBits(BitArray):
    """A ``BitArray`` that counts its shots all at once, where Qiskit's goes one by one."""

    def get_int_counts(self, loc: Any = None) -> dict[int, int]:
        shots = np.ascontiguousarray(self.array if loc is None else self.array[loc])
        width = shots.shape[-1]
        outcomes, counts = np.unique(
            shots.view(f"V{width}" if width > 1 else "B"), return_counts=True
        )
        keys = map(int.from_bytes, outcomes.view(f"V{width}").tolist())
        return dict(zip(keys, counts.tolist(), strict=True))

    def get_counts(self, loc: Any = None) -> dict[str, int]:
        form = f"0{self.num_bits}b"
        return {format(key, form): count for key, count in self.get_int_counts(loc).items()}


class SampledData(DataBin):
    """A field for each register.

    ``SamplerQNN`` looks first for `get_counts` here. Without it, that would pool all rows unless
    there is a register ``meas``, and misread a circuit that was measured before it was laid out.
    """

    def __init__(self, bits: BitArray | Distribution, roles: BitRoles) -> None:
        fields = {name: _picked(bits, own) for name, own in roles.registers.items() if own}
        super().__init__(**fields, shape=bits.shape)
        self.__dict__.update(_bits=bits, _roles=roles)

    def __reduce__(self) -> tuple[Any, ...]:
        return SampledData, (self._bits, self._roles)

    @cached_property
    def _outcomes(self) -> BitArray | Distribution:
        return self._to_count(self._roles.outcome)

    def get_counts(self, loc: Any = None) -> dict[int, Any]:
        """The counts of a network's outcomes, with each bit where ``SamplerQNN`` looks for it."""
        counts = self._outcomes.get_int_counts(loc if self.shape else None)
        if (final := self._roles.final) is None:
            return counts
        moved: dict[int, Any] = {}
        for outcome, count in counts.items():
            key = sum((outcome >> bit & 1) << qubit for bit, qubit in enumerate(final))
            moved[key] = moved.get(key, 0) + count
        return moved

    def joined(self, names: Iterable[str]) -> BitArray | Distribution:
        """These registers as one."""
        registers = self._roles.registers
        return self._to_count([bit for name in names for bit in registers[name]])

    def _to_count(self, indices: list[int]) -> BitArray | Distribution:
        bits = _picked(self._bits, indices)
        return CountedBits(bits.array, bits.num_bits) if isinstance(bits, BitArray) else bits


def _picked(bits: BitArray | Distribution, indices: list[int]) -> BitArray | Distribution:
    return bits if indices == [*range(bits.num_bits)] else bits.slice_bits(indices)


class SampledResult(SamplerPubResult):
    """A result that can join distributions as well as shots."""

    def join_data(self, names: Iterable[str] | None = None) -> Any:
        names = list(self.data if names is None else names)
        if not names or not all(name in self.data for name in names):
            raise ValueError(f"Name some of the registers {list(self.data)}, got {names}.")
        return self.data.joined(names)
