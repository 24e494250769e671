---
features:
  - |
    Qubits leave the simulation after their last gate. That makes exact a QCNN on 25 angles, and Z on
    all qubits of a chain of 100, under noise.
  - |
    A sparse method gives values and gradients of wide noisy circuits within ``max_error``, by a bound
    that is computed for each row. ``network.error_bound`` returns it.
upgrade:
  - |
    Where the sparse method is far quicker, networks and estimators use it, and a Pauli's value may be
    off by up to 1e-3. What was quick, circuits on at most 8 qubits, and stored models stay exact.
    Pass ``max_error=0`` to demand exact values.
