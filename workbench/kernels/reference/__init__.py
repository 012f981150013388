"""The built-ins' right results in NumPy. `expect` and `init` lines see this as `reference`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_") or find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"There is no reference '{name}'.")
    return import_module(f".{name}", __name__)
