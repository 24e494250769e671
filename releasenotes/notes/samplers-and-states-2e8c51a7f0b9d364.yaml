---
features:
  - |
    ``ExactSampler`` and ``AdjointSamplerGradient`` run ``SamplerQNN``, ``VQC`` and
    ``ComputeUncompute`` under any noise model. ``SamplerNetwork`` and
    ``CircuitClassifier(readout="probabilities")`` are the quicker ways to the same outputs.
  - |
    With ``takes_states=True`` your own circuit starts from amplitudes, density matrices or
    preparing circuits. ``raw_feature_vector`` works in networks and primitives.
  - |
    ``network.vjp`` gives a vector-Jacobian product for the price of one gradient.
upgrade:
  - |
    In ``ExactEstimator``, a bound ``raw_feature_vector`` at the start of a circuit is an input state,
    like one with free parameters, and is prepared ideally except under ``device_model``. To give
    its gates the noise of another model, pass ``circuit.decompose("ParameterizedInitialize")``.
