"""Settings and fitted state as JSON data, and back.

Decoding only ever calls the constructors that the tables of this package list, so a file cannot
make it run anything else.
"""

from qiskit_qcnn_noise.storage.codec import NotPlainError, from_plain, to_plain
from qiskit_qcnn_noise.storage.fingerprints import describe, fingerprint

__all__ = ["NotPlainError", "describe", "fingerprint", "from_plain", "to_plain"]
