"""Sphinx's settings."""

from qiskit_qcnn_noise import __version__

project = "qiskit_qcnn_noise"
release = __version__
extensions = ["myst_parser", "reno.sphinxext", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
