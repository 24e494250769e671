---
features:
  - |
    In a terminal or a notebook, fits and simulations that take over three seconds show a progress
    bar; ``TQDM_DISABLE=1`` turns that off. Ctrl-C stops a long step of the simulator at once.
