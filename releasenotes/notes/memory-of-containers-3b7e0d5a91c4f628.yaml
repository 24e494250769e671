---
upgrade:
  - |
    The memory limit is half of what a container or a batch job grants, where that is less than
    the machine has, and it binds ``backend=AerSimulator()`` and fake backends too. Past it they
    raise ``TooLargeError``. Set ``QCNN_NOISE_MEMORY_GB`` to allow more.
