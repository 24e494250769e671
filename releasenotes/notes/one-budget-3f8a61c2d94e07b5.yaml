---
features:
  - |
    Another maker's ``BackendV2`` runs through its own ``run``, with our layout and journal. Its
    budget is ``DeviceOptions(max_shots=...)``, by default 300,000 shots.
  - |
    Sweeps and grid searches work with a real backend in worker processes. ``sweep`` prices the
    whole grid before its first job, and calling it again repeats no job, even after a new
    calibration or with a new budget.
  - |
    A sweep scores each row in one run instead of two, which halves the price of scoring on a
    device. ``model.loss_and_score(X, y)`` does the same for you. Under shots or random noise, a
    seed therefore gives other draws in a sweep's scores than before.
upgrade:
  - |
    ``max_qpu_seconds`` is now one budget for all that is spent under it, and no longer a cap on
    each call. Models that name none share 120 seconds in a process. If a program makes several
    calls on a device, give its models one ``DeviceOptions(max_qpu_seconds=total)``. To cap each
    call as before, give each call new options. A model that was pickled with a budget spends it
    only in the process that made it and in its workers; in a later one, set new ``device_options``.
  - |
    ``estimate_cost`` uses the device's repetition delay and the circuit's length. Prices are about
    a quarter lower for short circuits on most devices, and eleven times higher at a delay of 4 ms.
    Price a run again before you choose its budget, and add a second: IBM's time limits are whole
    seconds, and none is rounded up past the budget.
  - |
    A backend that is neither IBM's, a fake nor an ``AerSimulator`` is no longer simulated: jobs go
    to it. To simulate it, pass ``noise=qn.noise.device_model(backend)``.
  - |
    Fakes of IBM's devices refuse what the devices would, such as a ``reset`` inside an ``if_test``.
    Run such a circuit on an ``AerSimulator``.
fixes:
  - |
    Pending charges, failed jobs and a session's idle time count against the budget, and a job's
    time limit is what is left of it. A job that was killed at its limit is not sent again as it was.
  - |
    Jobs are billed to the backend's own instance, paced to five a minute, and split by all of IBM's
    limits. A batch that has expired is opened again.
  - |
    Occasional dropped connections in a long queue, a late result and missing metrics neither end a
    call nor cause a paid job to be sent again.
  - |
    A clone keeps its backend's ``calibration_id``. IBM's mock devices are recorded as simulated.
  - |
    On a fake backend, dynamical decoupling no longer simulates the unused qubits, and a gate with a
    label gets its noise.
  - |
    A journal tells apart circuits that differ only in the condition of an ``if_test``. Journals
    that version 0.1.0 left open still resume.
