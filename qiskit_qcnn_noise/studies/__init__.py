"""Sweeps, their plots and reports, and the papers' recipes and experiments."""

lazy from qiskit_qcnn_noise.studies import recipes
lazy from qiskit_qcnn_noise.studies.pages import write_report
lazy from qiskit_qcnn_noise.studies.plots import (
    plot_decision_regions,
    plot_gradient_ratios,
    plot_loss_curves,
    plot_metric,
    plot_phase_diagram,
)
lazy from qiskit_qcnn_noise.studies.reproduction.rerun import reproduce
lazy from qiskit_qcnn_noise.studies.reproduction.study import ReproductionError
lazy from qiskit_qcnn_noise.studies.results import histories, load_sweep, summarize
lazy from qiskit_qcnn_noise.studies.store import Run
lazy from qiskit_qcnn_noise.studies.sweeps import sweep

__all__ = [
    "ReproductionError",
    "Run",
    "histories",
    "load_sweep",
    "plot_decision_regions",
    "plot_gradient_ratios",
    "plot_loss_curves",
    "plot_metric",
    "plot_phase_diagram",
    "recipes",
    "reproduce",
    "summarize",
    "sweep",
    "write_report",
]
