"""Qiskit V2 estimators and a sampler."""
