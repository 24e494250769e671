---
features:
  - |
    ``qn.torch.QuantumLayer`` makes any network a PyTorch layer, at about the cost of its own
    gradient. ``qn.torch.QuantumConv2d`` slides small circuits over images. ``qn.torch.using`` moves
    a trained model to noise, shots or a backend. They need the new extra ``torch``.
