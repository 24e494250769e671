---
prelude: >
    The first release: QCNN, QMLP, DeepQMLP and your own circuits as scikit-learn estimators,
    trained exactly under any Aer noise model, or on a device.
features:
  - |
    Networks and estimators that run on the exact simulator, any V2 estimator, a fake backend or
    IBM hardware, with adjoint, finite-difference, parameter-shift and SPSA gradients.
  - |
    ``ExactEstimator``, ``NoisyEstimator``, ``AdjointGradient`` and ``FiniteDifferenceGradient``
    for existing qiskit-machine-learning code.
  - |
    ``sweep`` for noise studies that resume, ``save`` and ``load`` in format version 1, and
    ``qcnn-noise reproduce`` for both papers.
