---
features:
  - |
    ``entanglement=`` gives a QMLP or a DeepQMLP a line of CRZs, or any list of pairs, such as a
    device's own couplings.
