"""CLBlast: its kernels and names, and the export of parameters that it will really apply."""

from .export import render

__all__ = ["render"]
