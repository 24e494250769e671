"""Numba kernels. They read tables, so no circuit needs a compilation of its own."""
