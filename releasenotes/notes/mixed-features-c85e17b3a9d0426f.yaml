---
features:
  - |
    ``num_qubits`` frees a QMLP's width from the number of features, through a trained classical mix
    (``num_features`` on the networks). ``alpha=None`` chooses the penalty on held-out rows.
upgrade:
  - |
    The four QMLP estimators now mix their features, choose their penalty, put their CRZs on a line,
    and take up to four layers on few qubits. One feature gets at least two qubits, a regressor one
    for each target, and more than 64 features get 64. For the former recipe pass
    ``mix_features=False``. Stored models keep it, and so does a fit that goes on from a checkpoint
    or a journal of version 0.1.0. The papers' recipes are unchanged.
