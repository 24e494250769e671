"""Sphinx's settings."""

from pathlib import Path

from qiskit_qcnn_noise import __version__

project = "qiskit_qcnn_noise"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_mock_imports = ["torch"]  # the manual builds without its gigabytes
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False

# reno walks git's whole history, and fails in a shallow clone or an unpacked archive.
_git = Path(__file__).parents[1] / ".git"
if _git.is_dir() and not (_git / "shallow").exists():
    extensions.append("reno.sphinxext")
else:
    exclude_patterns.append("release_notes.rst")
    suppress_warnings = ["toc.excluded"]
