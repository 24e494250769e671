"""Qiskit V2 estimators."""
