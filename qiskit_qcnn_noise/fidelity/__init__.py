"""Quantum kernels: how much the states of two rows overlap."""
