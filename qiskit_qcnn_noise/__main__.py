"""``python -m qiskit_qcnn_noise`` is the ``qcnn-noise`` command."""

import sys

from qiskit_qcnn_noise.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
