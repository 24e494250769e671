"""Sweeps, the papers' experiments, plots and reports."""
