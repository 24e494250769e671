---
features:
  - |
    A QCNN takes parts of your own. ``blocks=``, ``pooling=`` and ``encoding=`` accept a circuit, or
    a list of one for each stage, on the network and on the estimators. The circuits that Hur, Kim
    and Park compare have names, such as ``blocks="hur_9", pooling="hur"``; ``qcnn_part`` returns
    them. ``grid=(rows, columns)`` lays windows and pooling out in two dimensions,
    ``readout="all"`` reads the pooled qubits too, and ``readout="z"`` one Z.
