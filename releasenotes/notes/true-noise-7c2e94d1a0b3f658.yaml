---
features:
  - |
    The QCNN takes mixed states: ``DensityMatrix`` rows, or a complex array of square matrices.
  - |
    Subclass ``OutputNoise`` for noise of your own, or ``Classifier`` and ``Regressor`` for a model
    of your own. ``register`` lets either be saved.
  - |
    ``DeviceOptions(mitigate_readout=True)`` works in the simulator.
upgrade:
  - |
    ``block_noise`` is ``"gates"`` by default, in ``ExactEstimator`` too: SU(N) blocks, their routing
    and input states under ``device_model`` get noise gate by gate, and can be trained so. Stored
    models keep their setting. Pass ``block_noise="channel"`` for the earlier, quicker values. A
    backend cannot act on ``"channel"``, so move a stored QCNN to one with ``using``.
  - |
    A gate with your own label, which the noise model does not know, is refused if its name has
    noise. Remove the label to give it that noise, or label it ``"noiseless"`` to spare it.
  - |
    A setting that can have no effect is refused: ``device_options`` about jobs without a backend,
    a gradient on another estimator than the network's, ``tol`` for an optimiser without one, and
    the like. Leave it out.
  - |
    A QCNN estimator refuses real rows that look like states. Pass ``encoding="amplitude"`` if they
    are states, or ``encoding="offset"`` for what it did before.
  - |
    The default scaling draws outliers and heavy tails in, and outliers among a regressor's targets
    count less. For the earlier fits pass ``feature_range=(0, math.pi)`` to a QMLP, and
    ``loss="squared_error"`` to a regressor.
  - |
    Measurements that end a circuit are dropped, as by Runtime's estimator. To dephase a qubit
    there, put a channel in the circuit.
fixes:
  - |
    Gates that Qiskit's library labels, and labelled resets and measurements, get their noise. A
    matrix under a noise model with several two-qubit gates is always synthesised the same way.
  - |
    The adversary goes in after routing, so a tiny attack no longer changes a device model's noise.
  - |
    The default step of finite differences and the parameter-shift rule follow each weight's
    frequencies in the compiled circuit. Slopes go through a nonlinear output noise.
  - |
    Cross-entropy on one observable whose values can leave [-1, 1] is refused.
  - |
    A QCNN regressor's predictions scale with ``y``. Huge targets are learnt, and so is a column
    that was constant in the first batch of ``partial_fit``.
  - |
    A fitted model, its copies and its file all use the noise and circuit as they were when set.
