---
features:
  - |
    ``datasets.make_states`` gives the ground or thermal states of any family of Hamiltonians, and
    the phase states are no longer limited to 13 sites.
