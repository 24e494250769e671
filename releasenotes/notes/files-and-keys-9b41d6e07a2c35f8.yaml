---
upgrade:
  - |
    Files are written in format version 2, which version 0.1.0 cannot read. Its files still open. A
    gate that had no noise in one because of its label loads with the label ``"noiseless"``.
  - |
    A sweep's key holds the package's version, so a sweep into a folder of version 0.1.0 fits its
    runs again. ``load_sweep`` reads the old runs, and adds a column for whatever tells apart runs
    of one point.
  - |
    ``plot_phase_diagram`` takes its colour range from the values, and draws the paper's axes only
    for the paper's 51 x 51 grid. For the earlier picture pass ``limits=(0, 1)``, and for another
    grid ``points=qn.datasets.phase_grid(size)``.
  - |
    A claim that ``reproduce`` returns has a ``verdict`` in place of ``held``. An effect within two
    standard errors of zero is ``"inconclusive"``. Test ``claim.verdict == "held"``.
fixes:
  - |
    Angles such as ``a / (-b * c)`` have Qiskit's value in the simulator and in files, and the
    parameter-shift rule has their true slope. Models with an angle such as ``x - x`` load.
  - |
    ``ExactEstimator`` no longer takes one circuit for another that differs only inside a custom
    gate or a loop.
  - |
    A sweep's key sees closures, globals, your own classes, an estimator's noise and a simulated
    device's calibration. What it cannot identify is never reused.
  - |
    ``save`` raises rather than write a file that would not load. ``load`` and ``load_mnist`` refuse
    a file past their limits at once, and ``load_sweep`` leaves out a damaged run and names it.
  - |
    On threads, a warning stays with its run. Sweeps work under joblib's ``multiprocessing`` backend.
  - |
    ``fetch_mnist`` works with pandas 3.1.
