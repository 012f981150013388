"""Write the manual's Python reference from the docstrings, and its list of commands from Typer.

    python scripts/write_reference.py

The pages are committed, so that they can be read without a build. A docstring opens with prose,
and may go on with the sections `Args:`, `Attributes:`, `Returns:`, `Raises:` and `Example:`. An
item of the first two is `name, other: Sentences.`, and every parameter must have one.
"""

import ast
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from typer.main import get_command

from workbench.cli import app

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by `make reference` from {}. Edit those, not this page. -->"
WIDTH = 100


class Page(NamedTuple):
    file: str
    title: str
    #: The names that open the page, in this order. The rest of `__all__` follows.
    first: str
    #: Where the manual says more.
    further: str


MODULES = {
    "workbench": Page(
        "python.md",
        "Python: templates and tuning",
        "load parse Template Problem Trial Study Sweep Strategy compare verify export import_file",
        "The manual has more on [templates](templates.md), [tuning](../how-to/tuning.md), "
        "[sweeps](../how-to/sweeps.md) and [checking](../explanation/checking.md). Other pages "
        "list the names of [`workbench.runtime`](python-runtime.md), "
        "[`workbench.matrix`](python-matrix.md) and "
        "[`workbench.matrix.microscaling`](python-microscaling.md).",
    ),
    "workbench.runtime": Page(
        "python-runtime.md",
        "Python: the runtime",
        "Database kernel.Kernel warming.Readiness Selection WorkbenchError",
        "[Production](../how-to/production.md) explains how a configuration is chosen. "
        "The [first example](python.md) makes the database that is used here.",
    ),
    "workbench.matrix": Page(
        "python-matrix.md",
        "Python: matrix layouts",
        "instruction instructions Instruction Layout Tile",
        "[Layouts](../explanation/layouts.md) explains the instructions and their modifiers.",
    ),
    "workbench.matrix.microscaling": Page(
        "python-microscaling.md",
        "Python: microscaling",
        "quantise dequantise pack unpack preshuffle unshuffle",
        "[Microscaling](../explanation/microscaling.md) explains the formats.",
    ),
}
#: Users, or their subclasses, call these classes. The others are only handed to them.
CONSTRUCTED = ("Database", "Strategy")
#: Methods that only the runtime calls.
INTERNAL = ("Kernel.forked",)


class Entry(NamedTuple):
    """A public function, class or method."""

    module: str
    name: str
    value: Any
    #: A link to where it is described, if it also has another name.
    same_as: str = ""

    @property
    def docstring(self) -> str:
        return inspect.cleandoc(self.value.__doc__ or "")


def anchor(name: str) -> str:
    return name.lower().replace(".", "")


def members(kind: type) -> dict[str, Any]:
    """The public ones that we wrote, in the source's order. Inherited ones come last."""
    found: dict[str, Any] = {}
    for base in (base for base in kind.__mro__ if base.__module__.startswith("workbench")):
        for name, value in vars(base).items():
            if not name.startswith("_") and f"{kind.__name__}.{name}" not in INTERNAL:
                found.setdefault(name, value)
    return found


def entries(module: str) -> Iterator[Entry]:
    first = MODULES[module].first.split()
    runtime = pkgutil.resolve_name("workbench.runtime").__all__
    seen: dict[object, str] = {}
    for path in dict.fromkeys([*first, *pkgutil.resolve_name(module).__all__]):
        name, value = path.rpartition(".")[2], pkgutil.resolve_name(f"{module}.{path}")
        if module == "workbench" and name in runtime:
            page = MODULES["workbench.runtime"].file
            yield Entry(module, name, value, f"[`workbench.runtime.{name}`]({page}#{anchor(name)})")
            continue
        yield Entry(module, name, value)
        for member, method in members(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(method):
                full = f"{name}.{member}"
                yield Entry(module, full, method, seen.get(method, ""))
                seen.setdefault(method, f"[`{full}`](#{anchor(full)})")


def sections(docstring: str) -> dict[str, str]:
    """The opening prose is under ""."""
    parts = ["", *re.split(r"(?m)^(Args|Attributes|Returns|Raises|Example):\n", docstring)]
    texts = (textwrap.dedent(text).strip() for text in parts[1::2])
    return dict(zip(parts[::2], texts, strict=True))


def items(section: str) -> list[tuple[list[str], str]]:
    found = (item.partition(": ") for item in re.split(r"\n(?=\S)", section) if item)
    return [(names.split(", "), text) for names, _, text in found]


def wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        " ".join(text.split()),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def signature(entry: Entry) -> tuple[str, set[str]]:
    """With annotations as the source spells them and defaults as values, and the names in it."""
    is_class = inspect.isclass(entry.value)
    function = entry.value.__init__ if is_class else entry.value
    tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(tree, ast.FunctionDef)
    types = {
        node.arg: ast.unparse(node.annotation).strip("'")
        for node in ast.walk(tree.args)
        if isinstance(node, ast.arg) and node.annotation
    }
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    parts, names = [], set()
    for parameter in parameters:
        names.add(name := "**" * (parameter.kind is parameter.VAR_KEYWORD) + parameter.name)
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parts.append(f"{name}: {types[parameter.name]}{default}".replace("'", '"'))
    if unnamed := sum(p.kind is p.POSITIONAL_ONLY for p in parameters):
        parts.insert(unnamed, "/")
    result = ""
    if tree.returns and not is_class:
        result = " -> " + re.sub(
            r"'|\[(Template|Self|Posed|Origin)\]", "", ast.unparse(tree.returns)
        )
    text = f"{entry.name}({', '.join(parts)}){result}"
    if len(text) > 80:
        text = "\n".join([f"{entry.name}(", *(f"    {part}," for part in parts), f"){result}"])
    return f"```python\n{text}\n```", names


def attributes(kind: type) -> list[list[str]]:
    """Those that its docstring or a base's lists, and its properties."""
    ours = (base for base in kind.__mro__ if base.__module__.startswith("workbench"))
    listed = (sections(inspect.cleandoc(base.__doc__ or "")).get("Attributes", "") for base in ours)
    rows = [[code(names), text] for section in listed for names, text in items(section)]
    for name, value in members(kind).items():
        if isinstance(value, property):
            if not value.__doc__:
                raise SystemExit(f"{kind.__name__}.{name} has no docstring.")
            rows.append([code([name]), value.__doc__])
    return rows


def prose(text: str) -> Iterator[str]:
    return map(wrapped, text.split("\n\n"))


def example(text: str) -> str:
    return f"```pycon\n{text.replace('  # doctest: +SKIP', '')}\n```"


def described(entry: Entry) -> Iterator[str]:
    yield f"{'###' if '.' in entry.name else '##'} `{entry.name}`"
    if entry.same_as:
        yield f"This is the same as {entry.same_as}."
        return
    parts, is_class = sections(entry.docstring), inspect.isclass(entry.value)
    arguments = items(parts.get("Args", ""))
    if not is_class or entry.name in CONSTRUCTED:
        text, names = signature(entry)
        if odd := names ^ {name for listed, _ in arguments for name in listed}:
            raise SystemExit(f"{entry.name}'s docstring and signature differ in {code(odd)}.")
        yield text
    yield from prose(parts[""])
    if is_class and issubclass(entry.value, Exception):
        yield f"It derives from {code(base.__name__ for base in entry.value.__bases__)}."
    if arguments:
        yield "\n".join(wrapped(f"{code(names)}: {text}", "- ") for names, text in arguments)
    if is_class and (rows := attributes(entry.value)):
        yield table(["Attribute", "Meaning"], rows)
    for title in ("Returns", "Raises"):
        if title in parts:
            yield wrapped(f"**{title}:** {parts[title]}")
    if "Example" not in parts:
        raise SystemExit(f"{entry.name}'s docstring has no example.")
    yield example(parts["Example"])


def python_page(module: str) -> Iterator[str]:
    page, parts = MODULES[module], sections(inspect.getdoc(pkgutil.resolve_name(module)) or "")
    yield f"# {page.title}"
    yield NOTICE.format("the docstrings")
    yield wrapped(f"These are the public names of `{module}`. {page.further}")
    yield from prose(parts[""])
    yield example(parts["Example"])
    for entry in entries(module):
        yield from described(entry)


def is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def placeholder(parameter: Any) -> str:
    if not is_argument(parameter) and parameter.is_flag:
        return ""
    return str(parameter.metavar or parameter.opts[0].lstrip("-").upper())


def flag_row(parameter: Any) -> list[str]:
    spellings = [placeholder(parameter)]
    if not is_argument(parameter):
        words = (*parameter.opts, *parameter.secondary_opts)
        spellings = [f"{word} {placeholder(parameter)}".strip() for word in words]
    if not parameter.help:
        raise SystemExit(f"{spellings[0]} has no help text.")
    default, value = "", parameter.default
    if isinstance(parameter.show_default, str):
        default = re.sub(r"\$\w+|\./\S+|--[\w-]+", r"`\g<0>`", parameter.show_default)
    elif value is not None and not isinstance(value, bool):
        default = f"`{value:g}`" if isinstance(value, float) else f"`{value}`"
    meaning = re.sub(r"--[\w-]+|[\w'@]*[*=@^][\w*=@,']*[\w'@]", r"`\g<0>`", parameter.help)
    meaning += " You may repeat the flag." * parameter.multiple
    return [code(spellings), meaning, "required" if parameter.required else default]


def usage(name: str, command: Any) -> str:
    words = ["workbench", name]
    for parameter in sorted(command.params, key=lambda parameter: not is_argument(parameter)):
        if is_argument(parameter):
            shown = placeholder(parameter) + "..." * (parameter.nargs < 0 and not parameter.metavar)
            words.append(shown if parameter.required else f"[{shown}]")
        elif parameter.required:
            words.append(f"{parameter.opts[0]} {placeholder(parameter)}")
    return " ".join([*words, *["[FLAGS]"] * (not all(map(is_argument, command.params)))])


def commands_page() -> Iterator[str]:
    group: Any = get_command(app)
    yield "# Commands and flags"
    yield NOTICE.format("the help texts in workbench/cli")
    yield wrapped(
        "This page lists every command with its flags, as `workbench COMMAND --help` does. "
        "[The command line](command-line.md) has the exit statuses, the JSON keys and the "
        "environment variables. `workbench --version` prints the release."
    )
    summaries = (
        [f"[`{name}`](#workbench-{name})", command.help.split("\n\n")[0]]
        for name, command in group.commands.items()
    )
    yield table(["Command", "What it does"], summaries)
    for name, command in group.commands.items():
        yield f"## `workbench {name}`"
        yield f"```text\n{usage(name, command)}\n```"
        yield from prose(command.help)
        ordered = sorted(command.params, key=lambda parameter: not is_argument(parameter))
        yield table(["Argument or flag", "Meaning", "Default"], map(flag_row, ordered))


def pages() -> dict[Path, str]:
    blocks = {page.file: python_page(module) for module, page in MODULES.items()}
    blocks["commands.md"] = commands_page()
    return {FOLDER / file: "\n\n".join(parts) + "\n" for file, parts in blocks.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
