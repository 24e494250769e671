---
features:
  - |
    ``entanglement=`` gives a QMLP or a DeepQMLP a line of CRZs, or any list of pairs, such as a
    device's own couplings.
  - |
    ``delay`` works under ``device_model`` and under ``NoiseModel.from_backend``.
  - |
    ``device_model`` is made, copied and saved in a fraction of a second, even for 156 qubits. Of
    any noise model, only the errors in use are converted.
  - |
    A fake backend runs at any width that ``device_model`` does. Where Aer is too slow, our
    simulator stands in, and ``noise_report()`` says so.
upgrade:
  - |
    ``device_model`` schedules the circuit and lets waiting qubits decay. Pass ``idle=False`` for the
    earlier values. Stored models keep the noise that they had. Fake backends let them decay too;
    for the earlier values use ``backend=AerSimulator.from_backend(fake)``.
  - |
    A circuit of more than 16 qubits may get another layout on a device, and a ring a far shallower
    one. Stored models under ``device_model`` keep theirs. ``DeviceOptions(layout=...)`` fixes it.
