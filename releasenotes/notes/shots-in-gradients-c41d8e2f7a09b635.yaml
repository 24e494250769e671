---
other:
  - |
    Simulated gradients under 100 shots or more, on 6 to 16 qubits, draw their shot noise from a
    normal law with the true covariance. That is about 20 times as fast on 13 qubits. Such a fit
    takes another random path from the same seed. Predictions are drawn as before.
