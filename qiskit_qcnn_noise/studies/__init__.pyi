from . import recipes as recipes
from .pages import write_report as write_report
from .plots import (
    plot_decision_regions as plot_decision_regions,
    plot_gradient_ratios as plot_gradient_ratios,
    plot_loss_curves as plot_loss_curves,
    plot_metric as plot_metric,
    plot_phase_diagram as plot_phase_diagram,
)
from .reproduction.rerun import reproduce as reproduce
from .reproduction.study import ReproductionError as ReproductionError
from .results import histories as histories, load_sweep as load_sweep, summarize as summarize
from .store import Run as Run
from .sweeps import sweep as sweep
