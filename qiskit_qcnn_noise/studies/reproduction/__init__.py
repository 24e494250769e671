"""The experiments of both papers, as short definitions over ``sweep``."""
