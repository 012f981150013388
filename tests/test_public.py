"""What users may rely on. `public.txt` lists it, and a released line may never leave that file.

`python tests/test_public.py` adds the new lines.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

from typer.main import get_command

from workbench.cli import app
from workbench.runtime.kernel import Kernel
from workbench.runtime.warming import Readiness

LISTING = Path(__file__).with_name("public.txt")
MODULES = ("workbench", "workbench.runtime", "workbench.matrix", "workbench.matrix.microscaling")
#: Users make these themselves. Other classes are only handed to them.
CONSTRUCTED = ("Database", "Strategy")
#: No call can spell the names of these.
NAMELESS = {
    inspect.Parameter.POSITIONAL_ONLY: "/",
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
}


def signature(name, function):
    """A line for each parameter, with its place and its name where a caller can use them."""
    yield name
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        shown = NAMELESS.get(parameter.kind, parameter.name)
        positional = parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        optional = "=" * (parameter.default is not parameter.empty)
        yield f"{name}({f'{place}: ' * positional}{shown}{optional})"


def members(kind):
    """With the attributes that its methods set, which the class itself doesn't show."""
    ours = (base for base in kind.__mro__ if base.__module__.startswith("workbench"))
    assigned = re.findall(
        r"\bself\.(\w+)(?=(?:: [^=\n]+)? = |, self\.\w+ = )", "".join(map(inspect.getsource, ours))
    )
    return {*dir(kind), *inspect.get_annotations(kind), *assigned}


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            called = inspect.isfunction(inspect.unwrap(value)) or name in CONSTRUCTED
            yield from signature(path, value) if called else [path]
            if inspect.isclass(value) and not issubclass(value, BaseException):
                for member in members(value):
                    if not member.startswith("_"):
                        found, full = getattr(value, member, None), f"{path}.{member}"
                        yield from signature(full, found) if inspect.isfunction(found) else [full]


def kernel_names():
    """A lookup must not load these classes, so `workbench.runtime` doesn't list them."""
    for method in (Kernel.prepare, Kernel.warm):
        yield from signature(f"workbench.runtime.kernel.{method.__qualname__}", method)
    yield from (f"workbench.runtime.warming.Readiness.{field}" for field in Readiness._fields)


def flags():
    group = get_command(app)
    yield from (f"command {word}" for option in group.params for word in option.opts)
    for name, command in group.commands.items():
        yield f"command {name}"
        for option in command.params:
            yield from (f"command {name} {word}" for word in option.opts + option.secondary_opts)


def present():
    return {*python_names(), *kernel_names(), *flags()}


def listed():
    return set(LISTING.read_text("utf-8").splitlines())


def test_nothing_public_has_gone():
    assert sorted(listed() - present()) == []


def test_nothing_has_become_public_by_accident():
    assert sorted(present() - listed()) == []


def test_the_manual_names_all_that_is_public():
    pages = "\n".join(page.read_text("utf-8") for page in LISTING.parents[1].glob("docs/**/*.md"))
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", pages))
    words = set(re.findall(r"-*[\w-]+", code))
    lines = (line for line in listed() if re.fullmatch(r"[\w.]+|command( \w+)?( -.*)?", line))
    assert sorted(line for line in lines if re.split("[ .]", line)[-1] not in words) == []


def test_the_reference_describes_every_name():
    """A class's attributes stand in its table, and all else under a heading of its own."""
    described = set()
    for page in LISTING.parents[1].glob("docs/reference/python*.md"):
        for name, text in re.findall(
            r"(?ms)^#+ `([\w.]+)`$(.*?)(?=^#|\Z)", page.read_text("utf-8")
        ):
            cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", text))
            described |= {name, *(f"{name}.{each}" for each in re.findall(r"\w+", cells))}
    names = (line for line in listed() if re.fullmatch(r"workbench[\w.]+", line))
    short = {re.sub(r"^([a-z]+\.)+", "", name) for name in names}
    assert sorted(short - described) == []


if __name__ == "__main__":
    LISTING.write_text("".join(f"{line}\n" for line in sorted(present() | listed())), "utf-8")
