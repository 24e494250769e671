"""What jobs cost by IBM's rough formula, and the cap on it."""

from dataclasses import dataclass

MAX_EXECUTIONS = 10_000_000
MAX_JOB_SECONDS = 3 * 3600
SECONDS_PER_JOB = 2.0
SECONDS_PER_EXECUTION = 0.00035
DEFAULT_CAP = 120.0


@dataclass(frozen=True)
class Usage:
    """An amount of work. A circuit counts once for each set of values it runs with."""

    jobs: int = 0
    circuits: int = 0
    shots: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.jobs + other.jobs, self.circuits + other.circuits, self.shots + other.shots
        )

    def __mul__(self, times: int) -> "Usage":
        return Usage(self.jobs * times, self.circuits * times, self.shots * times)

    @property
    def qpu_seconds(self) -> float:
        """The estimated QPU time."""
        return SECONDS_PER_JOB * self.jobs + SECONDS_PER_EXECUTION * self.shots


class QPUCapError(RuntimeError):
    """A call would use more QPU time than ``DeviceOptions.max_qpu_seconds`` allows."""


def check_cap(seconds: float, cap: float) -> None:
    """Raise if a call that needs ``seconds`` is over the cap."""
    if seconds > cap:
        raise QPUCapError(
            f"This call needs at least {seconds:,.1f} QPU seconds, and its cap is {cap:,g}. "
            "Nothing beyond the cap was submitted. See the whole price with estimate_cost, then "
            "use fewer rows, shots or epochs, or raise the cap with "
            "device_options=DeviceOptions(max_qpu_seconds=...)."
        )
