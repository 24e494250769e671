---
features:
  - |
    ``FidelityKernel`` is a trainable quantum kernel for ``QSVC``, ``QSVR``, ``PegasosQSVC``,
    ``QuantumKernelTrainer`` and scikit-learn's SVMs. It runs exactly, under noise, with shots or on
    a backend. In the simulator it evolves each row once, even under gate noise.
