"""Sphinx settings."""

import re

import skdeep

project = "skdeep"
release = skdeep.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build"]
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "sidebar_width": "260px"}

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "literal"
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": "tuple"}
numpydoc_show_class_members = False


def skip_borrowed(app, what, name, member, skip, options):
    """scikit-learn documents the methods that it defines, with links into its own manual."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if module.startswith("sklearn") or name.endswith("_request") else None


def escape_shapes(app, what, name, member, options, lines):
    """In "of shape (n_features_in_,)", reStructuredText would take the name for a link."""
    for i, line in enumerate(lines):
        if "of shape (" in line:
            lines[i] = re.sub(r"_(?=[,)])|(?<=, )\*", r"\\\g<0>", line)


def setup(app):
    app.connect("autodoc-process-docstring", escape_shapes, priority=600)  # after numpydoc
    app.connect("autodoc-skip-member", skip_borrowed)
