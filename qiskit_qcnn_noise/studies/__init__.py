"""Sweeps, their plots and reports, and the papers' recipes and experiments."""

from qiskit_qcnn_noise.utils.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "plots": [
            "plot_decision_regions",
            "plot_gradient_ratios",
            "plot_loss_curves",
            "plot_metric",
            "plot_phase_diagram",
        ],
        "report": ["write_report"],
        "reproduction.runner": ["reproduce"],
        "results": ["histories", "load_sweep", "summarize"],
        "store": ["Run"],
        "sweeps": ["sweep"],
    },
    subpackages=["recipes"],
)
