"""Which gates got which noise, and which got none."""

from collections import Counter
from dataclasses import dataclass, field

lazy import pandas as pd

NO_NOISE = "none"


@dataclass
class NoiseReport:
    """A list of the noise that each gate gets. Print it, or read its parts.

    Attributes:
        counts: How often each (gate, qubits, noise) occurs in the circuit as it is simulated.
        unused: Gates that the noise model names and the circuit lacks.
        notes: What else was done, such as compiling, routing and noise on the outputs.
    """

    counts: Counter[tuple[str, tuple[int, ...], str]] = field(default_factory=Counter)
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def gates(self) -> pd.DataFrame:
        """The counts, with the columns gate, qubits, noise and count."""
        rows = [(*key, count) for key, count in sorted(self.counts.items())]
        return pd.DataFrame(rows, columns=["gate", "qubits", "noise", "count"])

    @property
    def noisy(self) -> list[str]:
        """The gates that got noise."""
        return sorted({gate for gate, _, noise in self.counts if noise != NO_NOISE})

    @property
    def noiseless(self) -> list[str]:
        """The gates that got none, on some qubits at least."""
        return sorted({gate for gate, _, noise in self.counts if noise == NO_NOISE})

    def note(self, text: str) -> None:
        """Add a note, once."""
        if text not in self.notes:
            self.notes.append(text)

    def __str__(self) -> str:
        positions: dict[tuple[str, str], Counter[tuple[int, ...]]] = {}
        for (gate, qubits, noise), count in sorted(self.counts.items()):
            positions.setdefault((gate, noise), Counter())[qubits] = count
        lines = [
            f"{counts.total():>5} x {gate:<8} {noise}  on {_first([str(list(q)) for q in counts])}"
            for (gate, noise), counts in positions.items()
        ]
        if self.unused:
            lines.append(f"Errors that matched no gate: {_first(self.unused)}")
        return "\n".join(lines + self.notes)

    __repr__ = __str__


def _first(items: list[str], most: int = 6) -> str:
    return " ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
