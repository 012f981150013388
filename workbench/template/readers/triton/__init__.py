"""Reading Triton: a Python file's kernels and directives, without running any of it."""

import ast
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....runtime.errors import InputError, TemplateError, suggest
from ....runtime.languages.triton.signatures import OPTIONS
from ....runtime.plan import BUFFER_ROLES, Directive
from ..source import File, Source, Span
from .comments import directive_lines
from .evaluation import resolved
from .excerpt import Excerpt
from .launches import Launches
from .modules import Modules
from .values import Kernel, Module, Unknown

SUFFIX = ".py"
_MARK = re.compile(r"(?m)^[ \t]*(?:@(?:triton\.)?jit\b|#[ \t]*pragma[ \t]+wb[ \t]+use\b.*\.py\b)")
_FOREIGN = {
    "flags": "Triton takes no flags. Its options, such as num_warps, are knobs or lets.",
    "type": "Triton has no type names. State a buffer's type after its shape: x[n]: float16",
    "struct": "Triton has no structs. Give each value an arg of its own.",
}


@dataclass
class TritonSource(Source):
    #: The template's own file, and then those that it uses.
    modules: list[Module] = field(default_factory=list)

    def _kernels(self) -> dict[str, Kernel]:
        pairs = (pair for module in self.modules for pair in module.names.items())
        found: dict[str, Kernel] = {}
        for name, value in pairs:
            if isinstance(value, Kernel) and value.decorator == "jit":
                found.setdefault(name, value)
        return found

    def parameters(self) -> set[str]:
        nodes = (node for kernel in self._kernels().values() for node in ast.walk(kernel.node))
        return {*OPTIONS, *(node.arg for node in nodes if isinstance(node, ast.arg))}

    def _outermost(self) -> dict[str, Kernel]:
        """Those that no other one calls."""
        kernels = self._kernels()
        bodies = (statement for kernel in kernels.values() for statement in kernel.node.body)
        called = {n.id for body in bodies for n in ast.walk(body) if isinstance(n, ast.Name)}
        return {name: kernel for name, kernel in kernels.items() if name not in called} or kernels

    def _launched(self, launch: Directive) -> Kernel:
        name, outermost = launch.name, self._outermost()
        if not name and len(outermost) == 1:
            return next(iter(outermost.values()))
        if not name and outermost:
            example, every = next(iter(outermost)), ", ".join(outermost)
            reason = f"Say which kernel to launch, as in 'launch {example}: …'. Found: {every}."
            raise TemplateError(reason, launch.where)
        if not name:
            raise self._no_kernel()
        if found := self._kernels().get(name):
            return found
        for module in (module for module in self.modules if name in module.names):
            try:
                if isinstance(value := resolved(module.names[name]), Kernel):
                    return value
            except Unknown as unknown:
                reason = f"{name} can't be launched: {unknown.reason}."
                raise TemplateError(reason, unknown.where or launch.where) from None
        reason = f"There is no @triton.jit function '{name}'. {suggest(name, self._kernels())}"
        raise TemplateError(reason, launch.where)

    def _no_kernel(self) -> TemplateError:
        return TemplateError(
            "There is no @triton.jit function at the top level. Define one, or take those of "
            "another file: #pragma wb use FILE.py",
            self.modules[0].file.locate(0),
        )

    def completed(self, directives: Sequence[Directive]) -> list[Directive]:
        launches = Launches([_checked(directive) for directive in directives])
        excerpt = Excerpt(self.modules[0].file.locate(0))
        wanted = [directive for directive in launches.directives if directive.kind == "launch"]
        for launch in wanted:
            excerpt.add(kernel := self._launched(launch))
            launches.complete(launch, kernel)
        if not wanted:
            if not (kernels := [*self._outermost().values()]):
                raise self._no_kernel()
            excerpt.add(kernels[0])
            with suppress(TemplateError):
                launches.sketch(kernels[0], self.modules[0].file.locate(0))
                for kernel in kernels[1:]:
                    excerpt.add(kernel)
        self.lines, self.origins = excerpt.lines, excerpt.origins
        self.warnings += [*excerpt.warnings, *launches.warnings]
        parameters = (n for n in ast.walk(ast.parse(self.code)) if isinstance(n, ast.arg))
        self.words = {*OPTIONS, *(parameter.arg for parameter in parameters)}
        last = [directive for directive in launches.added if directive.kind != "tune"]
        first = [directive for directive in launches.added if directive.kind == "tune"]
        return [*first, *launches.directives, *last]


def _checked(directive: Directive) -> Directive:
    kind, _, _, settings, _, where = directive
    if kind in _FOREIGN:
        raise TemplateError(_FOREIGN[kind], where)
    if kind == "tensor_map" and "swizzle" in settings:
        raise TemplateError("Triton chooses a descriptor's swizzle, so leave it out.", where)
    if kind not in BUFFER_ROLES:
        return directive
    if settings.get("type", "").startswith("complex"):
        raise TemplateError("Triton has no complex numbers. Add a last axis of 2.", where)
    return directive._replace(settings={"type": "float32"} | settings)


def _path(line: Span, folders: Sequence[Path]) -> tuple[str, Path | None]:
    """The name after a directive's first word, and where it leads."""
    name = "".join(line.text.split(None, 1)[1:]).split("  //")[0].strip().strip("\"'")
    meant = os.path.expanduser(os.path.expandvars(name))
    return name, next((p for f in folders if name and os.path.exists(p := f / meant)), None)


def _take(module: Module, modules: Modules, source: TritonSource) -> None:
    source.modules.append(module)
    lines = [*directive_lines(module.file)]
    for line in (line for line in lines if re.match(r"include\b", line.text)):
        name, folder = _path(line, (module.file.folder, *modules.search))
        if folder is None or not folder.is_dir():
            raise line.error(f"There is no folder '{name}' in {module.file.folder}.")
        modules.search.append(folder)
    for line in lines:
        if not re.match(r"use\b", line.text):
            source.directives.append(line)
            continue
        name, path = _path(line, (module.file.folder, *modules.search))
        if not name.endswith(SUFFIX):
            raise line.error("Name one Python file, as in: #pragma wb use kernels.py")
        if path is None:
            nearby = [found.name for found in module.file.folder.glob(f"*{SUFFIX}")]
            raise line.error(
                f"Can't find '{name}' in {module.file.folder}. {suggest(name, nearby)}"
            )
        try:
            used = modules.load(path, name)
        except InputError as error:
            raise error if isinstance(error, TemplateError) else line.error(str(error)) from None
        if used not in source.modules:
            _take(used, modules, source)


def is_triton(file: File) -> bool:
    return file.name.endswith(SUFFIX) or bool(_MARK.search(file.text))


def read(file: File, search: Sequence[Path]) -> Source:
    modules, source = Modules(search), TritonSource(language="triton")
    _take(modules.read(file), modules, source)
    source.words = source.parameters()  # an autotuner's knobs are among them
    return source
