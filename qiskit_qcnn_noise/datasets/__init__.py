"""The data of both papers: phase states, MNIST, and stand-ins for four synthetic sets."""

from qiskit_qcnn_noise.utils.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "mnist": ["fetch_mnist", "load_mnist"],
        "phases": ["load_phase_states", "make_phase_states", "phase_grid"],
        "split": ["Split"],
        "stand_ins": ["STAND_INS", "make_stand_in"],
    },
)
