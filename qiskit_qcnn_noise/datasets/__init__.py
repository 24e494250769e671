"""The data of both papers: phase states, MNIST, and stand-ins for four synthetic sets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
