"""Sphinx settings. The build needs no network."""

import skhmm

project = "skhmm"
release = skhmm.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "matplotlib.sphinxext.plot_directive",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]

autodoc_typehints = "none"
numpydoc_show_class_members = False
plot_formats = ["png"]
plot_include_source = True
plot_html_show_formats = plot_html_show_source_link = False

html_show_copyright = False
html_theme_options = {"page_width": "1100px"}


def skip_borrowed(app, what, name, member, skip, options):
    """Leave scikit-learn's own methods to its manual, to which their docstrings link."""
    module = getattr(member, "__module__", None) or ""
    return skip or module.startswith(("sklearn", "builtins")) or name in ("count", "index")


def setup(app):
    app.connect("autodoc-skip-member", skip_borrowed)
