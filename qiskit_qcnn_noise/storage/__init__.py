"""Settings and fitted state as JSON data, and back.

Decoding only ever calls the constructors that the tables of this package list, so a file cannot
make it run anything else.
"""

from qiskit_qcnn_noise.storage.codec import NotPlainError, from_plain, to_plain
from qiskit_qcnn_noise.storage.fingerprints import UnidentifiableError, describe, fingerprint
from qiskit_qcnn_noise.storage.registry import UnregisteredError

__all__ = [
    "NotPlainError",
    "UnidentifiableError",
    "UnregisteredError",
    "describe",
    "fingerprint",
    "from_plain",
    "to_plain",
]
