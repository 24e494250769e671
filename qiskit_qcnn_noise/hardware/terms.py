"""The terms on which a backend takes jobs: what it refuses, how much fits in one, and its price."""

import math
from dataclasses import dataclass
from typing import Any

from qiskit.circuit import QuantumCircuit

from qiskit_qcnn_noise.hardware import job_limits
from qiskit_qcnn_noise.hardware.job_limits import (
    MAX_BROADCASTS,
    MAX_BYTES,
    MAX_INSTRUCTIONS,
    Footprint,
)
from qiskit_qcnn_noise.hardware.measurements import CALIBRATION_CIRCUITS
from qiskit_qcnn_noise.hardware.price import SECONDS_PER_JOB, Usage

_USABLE_TIME = 0.8  # a job is killed at its time limit, and the price is only an estimate
# Upper bounds on what Runtime's encoding, twirling and decoupling add, found by running them.
_BYTES_A_VALUE, _BYTES_A_CIRCUIT, _BYTES_A_GATE, _BYTES_A_TWIRLED_GATE = 11, 20_000, 20, 1200
_INSTRUCTIONS_A_TWIRL, _INSTRUCTIONS_A_DECOUPLING = 14, 40


@dataclass(frozen=True)
class JobTerms:
    """A backend under one set of options, as plain data.

    Attributes:
        description: What the backend is, in a sentence.
        is_simulated: No quantum device is behind it.
        is_local: Its jobs run in the calling process, and end with it.
        is_ibm: It is one of IBM's devices or a fake of one, and branches only as they can.
        shots: Those asked of each circuit.
        executions: Those that it then gets; twirling rounds them up.
        rep_delay: The pause between shots, or NaN if the backend's seconds have no known price.
        max_executions: The most in one job.
        mitigates: Each job has the readout's calibration circuits too.
        settings: Runtime's options that decide the results.
        is_fake: Its noise is that of its calibration, which we put in.
        twirls: The randomizations of each circuit, or 0 without twirling.
    """

    description: str
    is_simulated: bool
    is_local: bool
    is_ibm: bool
    shots: int
    executions: int
    rep_delay: float
    max_executions: int
    mitigates: bool
    settings: Any = None
    is_fake: bool = False
    twirls: int = 0
    decouples: bool = False
    max_seconds: float = math.inf
    max_circuits: float = math.inf

    @property
    def is_priced(self) -> bool:
        """Its budget is in QPU seconds, and not in shots."""
        return not math.isnan(self.rep_delay)

    @property
    def may_bypass_aer(self) -> bool:
        """Our simulator may run wide circuits. Only Runtime can twirl or decouple them."""
        return self.is_fake and not (self.twirls or self.decouples)

    @property
    def spare(self) -> float:
        """What a budget needs beyond the price, since IBM's time limits are whole seconds."""
        return float(self.is_priced and not self.is_local)

    def usage(self, circuits: int, footprint: Footprint) -> Usage:
        """The size and price of a job that measures so many circuits."""
        circuits += self.mitigates * CALIBRATION_CIRCUITS
        shots, each = circuits * self.executions, self.rep_delay + footprint.seconds
        return Usage(1, circuits, shots, SECONDS_PER_JOB + each * shots)

    def amount(self, usage: Usage) -> float:
        """What the budget counts."""
        return usage.qpu_seconds if self.is_priced else usage.shots

    def check(self, circuit: QuantumCircuit) -> None:
        """Raise if the backend would refuse a circuit that its ``Target`` allows."""
        if self.is_ibm:
            job_limits.check_branches(circuit)
        if (self.twirls or self.decouples) and circuit.has_control_flow_op():
            raise ValueError(
                "Runtime cannot twirl or decouple a circuit that branches on a measurement. Turn "
                "that off in sampler_options, or for a QCNN use pooling='controlled'."
            )

    def circuits_per_job(self, footprint: Footprint, values: int = 0, swept: bool = True) -> int:
        """How many circuits fit in a job, or raise if none does.

        Each has so many parameter ``values``. Those that are ``swept`` are uploaded once for all.
        """
        room: dict[str, tuple[float, float]] = {
            f"{self.max_executions:,} executions": (self.max_executions, self.executions),
            f"{self.max_circuits:,} circuits": (self.max_circuits, 1),
        }
        if self.is_priced:
            padding = _INSTRUCTIONS_A_TWIRL * bool(self.twirls)
            padding += _INSTRUCTIONS_A_DECOUPLING * self.decouples
            instructions = footprint.instructions + padding * (footprint.layers + 1)
            instructions *= max(self.twirls, 1)
            each_gate = _BYTES_A_TWIRLED_GATE if self.twirls else _BYTES_A_GATE
            size = _BYTES_A_CIRCUIT * self.decouples + footprint.gates * each_gate
            upload = values * _BYTES_A_VALUE + (0 if swept else size)
            seconds = self.executions * (self.rep_delay + footprint.seconds)
            usable = _USABLE_TIME * (self.max_seconds - SECONDS_PER_JOB)
            room |= {
                f"{self.max_seconds:,g} seconds": (usable, seconds),
                f"{MAX_INSTRUCTIONS:,} instructions a qubit": (MAX_INSTRUCTIONS, instructions),
                f"{MAX_BROADCASTS:,} broadcasts": (MAX_BROADCASTS, footprint.broadcasts),
                f"{MAX_BYTES:,} bytes": (MAX_BYTES - size, upload),
            }
        fit, limit = min((whole / each, name) for name, (whole, each) in room.items() if each)
        if (circuits := math.floor(fit) - self.mitigates * CALIBRATION_CIRCUITS) < 1:
            raise ValueError(
                f"A job may have at most {limit}, which leaves no room for this circuit at "
                f"shots={self.shots:,}."
            )
        return circuits
