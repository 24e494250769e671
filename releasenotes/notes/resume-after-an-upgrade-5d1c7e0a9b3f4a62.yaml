---
fixes:
  - |
    A checkpoint resumes under a noise model that differs from its own only by rounding, as the same
    call gives on another processor or with another Python. Open journals of version 0.1 are found
    whichever Python wrote them.
  - |
    A sweep's key sees more of your own code: submodules that a function imports, the metadata of a
    dataclass's fields, the order of a dict in a class, a module or a ``partial``, and which of two
    ``object()`` markers was given. It follows ``lazy import``, ``type`` aliases, ``sentinel`` and
    ``frozendict``. Annotations do not count, so code that reads them is run again on each call.
