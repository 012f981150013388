'''Write a GPU kernel, see whether it is right and how fast it is, tune it, and ship the winner.

`load` and `parse` give a `Template`, which is a kernel's text with its knobs. `Template.at` fixes
the sizes, the options and the device, and gives a `Problem`. `Problem.run` tries one configuration
and gives a `Trial`, and `Problem.tune` searches for the best one and gives a `Study`. You never
construct these classes yourself.

Names are imported on first use, so that `workbench.runtime` loads none of the rest.

Every other example goes on from this one, which leaves a winner in `db.sqlite`.

Example:
    >>> import numpy as np
    >>> import workbench as wb
    >>> text = """
    ... #pragma wb size n = 1024
    ... #pragma wb tune WG = 32, 64
    ... #pragma wb in x[n]
    ... #pragma wb out y[n]
    ... #pragma wb launch global = cdiv(n, WG) * WG, local = WG
    ... #pragma wb expect y = 2 * x
    ... __kernel void twice(int n, __global const float *x, __global float *y) {
    ...     const int i = get_global_id(0);
    ...     if (i < n) y[i] = 2 * x[i];
    ... }
    ... """
    >>> template = wb.parse(text)
    >>> problem = template.at(n=1024)
    >>> study = problem.tune(evals=2)
    >>> sweep = template.sweep(n=[1024, 4096], evals=2)
'''

from importlib import import_module

TYPE_CHECKING = False  # `typing` is slow to import, and the command can't handle Ctrl-C yet
if TYPE_CHECKING:
    from typing import Any

    from .api.comparison import compare as compare
    from .api.exports import export as export
    from .api.importing import import_file as import_file
    from .api.problem import Problem as Problem
    from .api.study import Study as Study
    from .api.sweeps.sweep import Sweep as Sweep
    from .api.template import Template as Template
    from .api.template import TemplateWarning as TemplateWarning
    from .api.template import load as load
    from .api.template import parse as parse
    from .api.verification.winners import verify as verify
    from .runtime.errors import InputError as InputError
    from .runtime.errors import TemplateError as TemplateError
    from .runtime.errors import WorkbenchError as WorkbenchError
    from .tuning.search import Strategy as Strategy
    from .tuning.trial import Trial as Trial

__version__ = "0.1.0"
_HOMES = {
    "api.comparison": ("compare",),
    "api.exports": ("export",),
    "api.importing": ("import_file",),
    "api.problem": ("Problem",),
    "api.study": ("Study",),
    "api.sweeps.sweep": ("Sweep",),
    "api.template": ("Template", "TemplateWarning", "load", "parse"),
    "api.verification.winners": ("verify",),
    "runtime.errors": ("InputError", "TemplateError", "WorkbenchError"),
    "tuning.search": ("Strategy",),
    "tuning.trial": ("Trial",),
}
if not TYPE_CHECKING:  # which goes by the imports above
    __all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> "Any":
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{home}", __name__), name)
    raise AttributeError(f"module 'workbench' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(globals()["__all__"])


def load_ipython_extension(shell: "Any") -> None:
    """What `%load_ext workbench` calls."""
    import_module(".jupyter.magic", __name__).register(shell)
