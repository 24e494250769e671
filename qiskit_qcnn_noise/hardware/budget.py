"""The account of what has been spent under one cap."""

import logging
import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from threading import Lock, RLock
from typing import Any, Literal, NamedTuple

from qiskit_qcnn_noise.hardware.sharing import Shared
from qiskit_qcnn_noise.hardware.waiting import polls

logger = logging.getLogger(__name__)

_UNITS = {"max_qpu_seconds": "QPU seconds", "max_shots": "shots"}
_BILLING_PATIENCE = 300.0
_ROUNDING = 1e-6


class QPUCapError(RuntimeError):
    """A call would take a budget past its ``max_qpu_seconds`` or ``max_shots``."""


class Charge(NamedTuple):
    """A service's charge for a job so far. A void job never reached the device."""

    state: Literal["running", "pending", "final", "void"]
    amount: float = 0.0


@dataclass
class _Entry:
    """One job's line in the account."""

    estimate: float
    limit: float
    biller: Any  # the service that knows the charge, until that is final
    id: str | None = None
    charged: float = 0.0
    pending_for: float = 0.0

    @property
    def counted(self) -> float:
        return max(self.estimate, self.charged)

    @property
    def is_open(self) -> bool:
        """It may yet cost up to its limit."""
        return self.biller is not None and self.pending_for < _BILLING_PATIENCE

    @property
    def at_most(self) -> float:
        return max(self.counted, self.limit) if self.is_open else self.counted


class Budget(Shared):
    """A cap, and each job under it by its tag, counted at the larger of estimate and charge.

    No two jobs are ever granted the same second, so even wrong estimates do not break the cap.
    """

    def __init__(self, cap: float, option: str = "max_qpu_seconds") -> None:
        self._cap, self._option, self._process = cap, option, os.getpid()
        self._entries: dict[str, _Entry] = {}
        self._lock, self._waiting = RLock(), Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Without a cap there is nothing to share."""
        return (Budget, (math.inf,)) if self._cap == math.inf else super().__reduce__()

    def left(self, besides: Collection[str] = ()) -> float:
        """What is not yet spent, if the jobs ``besides`` are not counted."""
        if os.getpid() != self._process and self._cap < math.inf:
            raise RuntimeError("A forked process cannot share a budget: send it the model instead.")
        with self._lock:
            entries = self._entries.items()
            return self._cap - sum(entry.counted for tag, entry in entries if tag not in besides)

    def enter(self, tag: str, estimate: float, biller: Any, job_id: str | None) -> None:
        """Count a job that was sent earlier, unless it is counted already."""
        if self._cap < math.inf:
            with self._lock:
                self._entries.setdefault(tag, _Entry(estimate, math.inf, biller, job_id))

    def check(self, amount: float, including: Collection[str] = (), spare: float = 0.0) -> None:
        """Raise unless so much is left, with some to spare. It may include counted jobs."""
        self._settle()
        with self._lock:
            amount -= sum(e.estimate for tag, e in self._entries.items() if tag in including)
        if amount > _ROUNDING:
            self._require(amount + spare)

    def grant(
        self,
        tag: str,
        estimates: Sequence[float],
        beside: Collection[str],
        most: float,
        biller: Any,
    ) -> float | None:
        """Count a new job and return its limit, or None if it must `wait` for other jobs.

        Jobs that are queued together share what is left. ``estimates`` are this job's and those of
        the ones to follow it, and ``beside`` are the tags of the ones before it.
        """
        if self._cap == math.inf:
            return most
        with self._lock:
            self._entries.pop(tag, None)
            whole = [math.ceil(estimate) for estimate in estimates]  # as limits must be
            self._require(sum(estimates if biller is None else whole))
            held = {t: e.at_most - e.counted for t, e in self._entries.items() if e.is_open}
            ours = sum(amount for other, amount in held.items() if other in beside)
            spare = max(self.left() - ours - sum(whole), 0)
            limit = min(whole[0] + math.floor(spare * (estimates[0] / sum(estimates))), most)
            if held.keys() - beside and limit > self.left() - sum(held.values()):
                return None
            self._entries[tag] = _Entry(estimates[0], limit, biller)
            return limit

    def wait(self, beside: Collection[str], timeout: float) -> None:
        """Wait until the charge of each job but those ``beside`` is final, or is long overdue."""
        with self._waiting:
            for pause in polls(timeout, "the earlier jobs of the budget"):
                if not self._settle(pause) - set(beside):
                    return

    def _require(self, more: float) -> None:
        if more > self.left() + _ROUNDING:
            spent, unit = self._cap - self.left(), _UNITS[self._option]
            raise QPUCapError(
                f"This call needs at least {more:,.1f} more {unit}, and {spent:,.1f} of its "
                f"budget of {self._cap:,g} are spent, as far as is known. Nothing beyond the "
                "budget was submitted. See the whole price with estimate_cost, then use fewer "
                "rows, shots or epochs, or grant a new budget with "
                f"device_options=DeviceOptions({self._option}=...)."
            )

    def _settle(self, waited: float = 0.0) -> set[str]:
        """Ask for each charge that is not final, and return the tags of the open jobs."""
        with self._lock:
            asked = [(tag, e, e.biller) for tag, e in self._entries.items() if e.biller is not None]
        for tag, entry, biller in asked:
            try:
                state, amount = biller.charge(tag, entry.id)
            except Exception as error:  # the estimate counts meanwhile
                logger.info("No charge for job %s yet (%s).", tag, type(error).__name__)
                state, amount = Charge("pending")
            with self._lock:
                entry.charged = max(entry.charged, amount)
                entry.pending_for = entry.pending_for + waited if state == "pending" else 0.0
                entry.estimate *= state != "void"
                if state in ("final", "void"):
                    entry.biller = None
        return {tag for tag, entry, _ in asked if entry.is_open}


DEFAULT_SECONDS = Budget(120.0)
DEFAULT_SHOTS = Budget(300_000, "max_shots")
UNLIMITED = Budget(math.inf)
