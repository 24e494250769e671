---
upgrade:
  - |
    On real features, ``QCNNClassifier`` and ``QCNNRegressor`` have a new default recipe. The
    encoding ``"coherent"`` fills the spare amplitudes with powers and products of the features, on
    at least four qubits. The head reads the pooled qubits too where that helps, and many wide rows
    train in batches. It fits a sine and the moons, and gains three points on MNIST's ten digits.
    ``encoding="offset"`` gives the former recipe exactly; use it for a ``layout`` of three qubits,
    and for quicker simulated fits under shots or gate noise. Stored models predict as they did,
    and the checkpoints and journals of version 0.1 finish with the recipe that they began with.
    Fits on states and on angles are unchanged.
