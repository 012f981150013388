"""Sphinx's configuration. `scripts/build_site.py` gathers the pages and runs it."""

project = "Kernel workbench"
extensions = ["myst_parser"]
myst_heading_anchors = 6
smartquotes = False  # or --flag would get a dash
# A template is not plain C, so a lexer may stumble over it. It is highlighted all the same.
suppress_warnings = ["misc.highlighting_failure"]
highlight_language = "text"

html_theme = "furo"
html_title = project
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]
