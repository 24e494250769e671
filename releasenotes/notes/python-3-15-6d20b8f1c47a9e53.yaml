---
upgrade:
  - |
    The package needs Python 3.15, Qiskit 2.6 and the present releases of its other libraries. Make
    a new environment with Python 3.15 and install it there. Stored files open as before.
