"""From a template's text to its code and its directive lines."""
