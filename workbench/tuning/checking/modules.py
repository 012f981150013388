"""Running the modules that a template imports, from the texts that were frozen with it."""

import ast
import builtins
import hashlib
import linecache
import re
import sys
from types import ModuleType
from typing import Any

from ...runtime.errors import TemplateError
from ...runtime.plan import Directive, Plan
from ...runtime.values import canonical
from .seeding import calling, seeded
from .tensors import NO_TORCH, lacks_torch


def _imports_torch(text: str) -> bool:
    lines = (ast.unparse(line) for line in ast.parse(text).body)
    return any(re.match(r"(from|import( .*,)?) torch\b", line) for line in lines)


def module_of(plan: Plan, line: Directive) -> ModuleType:
    """It runs once in a process. It may import the template's other modules, and installed ones."""
    lines = {each.settings["file"]: each for each in plan.of("import")}
    texts = canonical({file: each.values[0] for file, each in lines.items()})
    file, text = line.settings["file"], line.values[0]
    # Under a name of its own, so that neither an edit nor a package of the same name is hidden.
    name = f"{file}_{hashlib.sha256(texts.encode()).hexdigest()[:16]}"

    def importing(wanted: str, *how: Any, **more: Any) -> ModuleType:
        own = lines.get(wanted)
        return module_of(plan, own) if own else builtins.__import__(wanted, *how, **more)

    with calling:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": importing}
            linecache.cache[f"{name}.py"] = len(text), None, text.splitlines(True), f"{file}.py"
            try:
                code = compile(text, f"{name}.py", "exec")
                with seeded([0], _imports_torch(text)):  # it may draw a model's weights
                    exec(code, vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                reason = f"Importing {file}.py raised {type(error).__name__}: {error}."
                if lacks_torch(error):
                    reason += f" {NO_TORCH}"
                elif isinstance(error, ModuleNotFoundError):
                    reason += f" If that is a file of yours, add: #pragma wb import {error.name}"
                raise TemplateError(reason, line.where) from error
        return sys.modules[name]
