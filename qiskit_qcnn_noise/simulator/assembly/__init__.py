"""Writing operations into tables, and handing those to the kernels."""
