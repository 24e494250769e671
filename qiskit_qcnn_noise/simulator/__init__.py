"""Exact values and gradients of any circuit."""
