"""The syntax of one `#pragma wb` line."""

import ast
import builtins
import keyword
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..runtime.devices import LIMITS
from ..runtime.errors import InputError, Location, TemplateError, suggest
from ..runtime.expressions import FUNCTIONS, ExpressionError, expression, to_python
from ..runtime.plan import BUFFER_ROLES, Directive
from ..runtime.values import Value, parse_value
from . import python
from .habits import MISREAD, REFUSED, refuse_habits
from .modules import module_text
from .ranges import stepped
from .readers.source import Span

MAX_VALUES = 65536
TYPE_NAMES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
    *("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"),
)
#: The names that `expect` and `init` see besides the template's own.
PYTHON_NAMES = frozenset({"np", "numpy", "torch", "F", "cdiv", "rng", "reference", *dir(builtins)})

_NAME = r"[A-Za-z_]\w*"
_STRUCT = re.compile(r"dict\s*\(.*\)", re.DOTALL)
_LISTING = r"(option|tune|type|flags|allow|in|out|inout|scratch|import|include)\b"
_TOKEN = re.compile(r"""\"[^"]*\"|'[^']*'|[][(){},:]|//|\b(?:if|else)\b""")
#: A word that is followed by template arguments, or is a part of a qualified name or a call.
_CPP_NAME = re.compile(rf"\b({_NAME})\s*(?:<(?![<=])|::|[({{])")
_OPERAND = re.compile(
    rf"\s*(?:[(-]|(?:\d[\w.]*|({_NAME}))(?=\s*"
    r"(?:$|[-+*/%,([<>&|^@]|[=!]=|\.\w|(?:if|else|and|or)\b)))"
)
#: No arithmetic is written as "rows in all", "bytes (padded)" or "only if".
_PROSE = re.compile(r"\b(?:in|is|only)\b|\b(?!(?:and|or|not|if|else)\b)\w+\s+\(")
#: Such as "row-major, or threads/block".
_WORDS = re.compile(rf"(?:\b{_NAME}\b(?:[-/.]|[\s,]*))+")


class Statement(NamedTuple):
    """A directive, with each name that its expressions read and where."""

    directive: Directive
    reads: dict[str, Location]


def _outermost(span: Span, *tokens: str) -> list[re.Match[str]]:
    """The given tokens where they stand outside all brackets and quotes."""
    depth, found = 0, []
    for match in _TOKEN.finditer(span.text):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0 and match[0] in tokens:
            found.append(match)
    return found


def _end(span: Span) -> int:
    return span.start + len(span.text)


def _items(span: Span) -> list[Span]:
    commas = [match.start() for match in _outermost(span, ",")]
    bounds = zip([-1, *commas], [*commas, len(span.text)], strict=True)
    items = [span.cut(start + 1, end) for start, end in bounds]
    if len(items) > 1 and not items[-1].text:
        items.pop()
    for item in items:
        if not item.text:
            raise item.error("Something is missing here.")
    return items


def _is_formula(span: Span, known: Collection[str]) -> bool:
    """Whether this reads as the rest of a directive's arithmetic, and not as prose."""
    cuts = _outermost(span, ",", "if", "else")
    bounds = zip([0, *(m.end() for m in cuts)], [*(m.start() for m in cuts), None], strict=True)
    pieces = (re.sub(rf"^{_NAME}\s*=(?!=)", "", span.cut(*pair).text) for pair in bounds)
    try:
        for piece in filter(None, pieces):
            ast.parse(to_python(piece)[0].strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    is_words = _WORDS.fullmatch(span.text) and {*re.findall(_NAME, span.text)}.isdisjoint(known)
    return not (is_words or _PROSE.search(span.text))


def _may_divide(before: str, rest: Span, name: str, known: Collection[str]) -> bool:
    """Whether the text after a `//`, which starts with an unknown name, may be meant to divide."""
    rest = rest.cut(0, next((match.start() for match in _outermost(rest, "//")), None))
    if rest.text == name:
        return bool(re.match(r"(let|require|arg|launch)\b", before))
    # A wrong `expect` shows at once, and a formula often explains one, or a size's number.
    is_explained = re.match(r"(expect|init|baseline)\b|size\b.*=\s*\d+\s*$", before)
    return not is_explained and _is_formula(rest, known)


def _without_comment(span: Span, known: Collection[str]) -> Span:
    """Cut a `// comment` off. `//` is also floor division, so what follows it decides.

    It divides inside brackets, and before a number or a declared name that no prose follows.
    A near miss of a declared name divides too, so that a typing slip becomes an error instead
    of a comment. After two spaces, it always starts a comment. One unknown word, or a formula
    that starts with one, could be either, so it is refused where a lost divisor would go unseen.
    """
    lists_values = re.match(_LISTING, span.text)
    for match in _outermost(span, "//"):
        rest = span.text[match.end() :]
        operand = _OPERAND.match(rest)
        name = operand[1] if operand else None
        divides = operand is not None and (
            name is None
            or name in known
            or bool(get_close_matches(name, known, n=1, cutoff=0.8))
            or bool(re.match(rf"\s*{_NAME}\s*,\s*{_NAME}\s*=", rest))
        )
        has_arithmetic = not lists_values or _outermost(span.cut(0, match.start()), "if")
        before = span.text[: match.start()]
        is_set_off = before.endswith(("  ", "\t"))
        is_unknown = has_arithmetic and not (divides or is_set_off)
        if name and is_unknown and _may_divide(before, span.cut(match.end()), name, known):
            raise span.cut(match.end()).error(
                f"Unknown name '{name}'. To divide by it, declare it. "
                "If it is a comment, put two spaces before the //."
            )
        if is_set_off or not (divides and has_arithmetic):
            if "\\\n" in span.file.text[span.start + match.end() : span.start + len(span.text)]:
                raise span.error(
                    "This comment swallows the continued line. Write it as /* … */.", match.start()
                )
            return span.cut(0, match.start())
    return span


class _Parser:
    def __init__(
        self,
        kind: str,
        condition: Span | None,
        declared: Collection[str],
        folders: Sequence[Path],
        has_programs: bool,
    ) -> None:
        self.kind, self.folders, self.has_programs = kind, folders, has_programs
        self.declared = declared
        self.reads: dict[str, Location] = {}
        self.condition = "" if condition is None else self.arithmetic(condition)
        self.in_condition = dict(self.reads)

    def emit(self, name: str, at: Span, /, *values: Value, **settings: str) -> Statement:
        directive = Directive(self.kind, name, values, settings, self.condition, at.locate())
        reads, self.reads = self.reads, dict(self.in_condition)
        return Statement(directive, reads)

    def emit_as(self, kind: str, name: str, at: Span, /, *values: Value, **more: str) -> Statement:
        """For an `arg` that has no value which an expression could read."""
        statement = self.emit(name, at, *values, **more)
        return statement._replace(directive=statement.directive._replace(kind=kind))

    def arithmetic(self, span: Span) -> str:
        try:
            names = expression(span.text).names
        except ExpressionError as error:
            raise span.error(f"{error}.", error.offset) from None
        for name, offset in names.items():
            self.reads.setdefault(name, span.locate(offset))
        return span.text

    def assignment(self, span: Span, example: str) -> tuple[str, Span]:
        match = re.match(rf"({_NAME})\s*=(?!=)(?=\s*\S)", span.text)
        if not match:
            raise span.error(f"Expected NAME = VALUE, as in: #pragma wb {self.kind} {example}")
        if self.kind not in ("launch", "arg") and keyword.iskeyword(match[1]):
            raise span.error(f"'{match[1]}' is a Python keyword. Choose another name.")
        return match[1], span.cut(match.end())

    def definitions(self, body: Span) -> Iterator[Statement]:
        for item in _items(body):
            name, value = self.assignment(item, "m = 4096, n = 64")
            if self.kind == "arg" and value.text.startswith(("{", "[")):
                raise value.error(
                    "Give a vector or a struct as a tuple, in order: (1.5, 2). "
                    "A struct may also name its fields: dict(scale=1.5, count=2)."
                )
            if self.kind == "arg" and _STRUCT.fullmatch(value.text):
                yield self.emit_as("struct", name, item, **dict(self.fields(value, "")))
            elif re.match(r"tensor_map\s*\(", value.text):
                yield self.tensor_map(name, item, value)
            else:
                yield self.emit(name, item, self.arithmetic(value))

    def fields(self, value: Span, path: str) -> Iterator[tuple[str, str]]:
        """Those of `dict(…)`. One of a struct within it has a dot in its name."""
        seen = set()
        for item in _items(value.cut(value.text.index("(") + 1, len(value.text) - 1)):
            name, own = self.assignment(item, "params = dict(x=x, n=n)")
            if name in seen:
                raise item.error(f"'{name}' is given twice.")
            seen.add(name)
            if _STRUCT.fullmatch(own.text):
                yield from self.fields(own, f"{path}{name}.")
            else:
                yield path + name, self.arithmetic(own)

    def tensor_map(self, name: str, item: Span, value: Span) -> Statement:
        inner = value.cut(value.text.index("(") + 1, len(value.text) - 1)
        commas = _outermost(inner, ",") if value.text.endswith(")") else []
        view = inner.cut(0, commas[0].start() if commas else 0)
        buffer = re.search(rf"\b(?!np\b|numpy\b)(?<!\.){_NAME}", view.text)
        example = f"{name} = tensor_map(A, box=(64, 64), swizzle=128)"
        if not buffer or "=" in view.text.partition("(")[0] or self.kind != "arg":
            raise value.error(f"A tensor map is written as: #pragma wb arg {example}")
        steps = self.steps(view, buffer[0])
        _, found = self.settings(inner.cut(commas[0].end()), example)
        for key in found.keys() - (keys := {"box", "swizzle", "columns"}):
            raise value.error(f"tensor_map takes no '{key}'. {suggest(key, sorted(keys))}")
        if "box" not in found:
            raise value.error(f"A tensor map needs a box, as in: #pragma wb arg {example}")
        settings = {key: self.arithmetic(span) for key, span in found.items()}
        return self.emit_as("tensor_map", name, item, buffer[0], *steps, **settings)

    def choices(self, body: Span) -> Iterator[Statement]:
        name, listing = self.assignment(body, "WG = 64, 128")
        values: list[Value] = []
        for item in _items(listing):
            if re.match(r"-?\d+\s*\.\.", item.text):
                try:
                    values += islice(stepped(name, item.text), MAX_VALUES + 1)
                except InputError as error:
                    raise item.error(str(error)) from None
                if len(values) > MAX_VALUES:
                    raise item.error(f"A knob's ranges may have at most {MAX_VALUES} values.")
                continue
            if re.fullmatch(r"-?0\d+", item.text):  # 1,024 is two values, and C's 010 is 8
                raise item.error(
                    f"Write '{item.text}' without leading zeros or a thousands separator."
                )
            value = parse_value(item.text)
            is_type = self.has_programs and re.fullmatch(r"tl\.\w+", item.text)
            if (
                isinstance(value, str)
                and not is_type
                and not re.fullmatch(
                    rf"{_NAME}((?: |::){_NAME})*|-?[\d.]+(e-?\d+)?[fFuUlL]+", value
                )
            ):
                hint = " Give each name a line of its own." if "=" in value else ""
                raise item.error(f"'{value}' is not a number, a word or a range like 0..7.{hint}")
            values.append(value)
        yield self.emit(name, body, *dict.fromkeys(values))

    def bare(self, body: Span) -> Iterator[Statement]:
        for item in _items(body) if self.kind == "require" else [body]:
            if self.kind != "require" and len(_items(body)) > 1:
                raise body.error(f"'{self.kind}' takes one expression.")
            yield self.emit("", item, self.arithmetic(item))

    def buffers(self, body: Span) -> Iterator[Statement]:
        for item in _items(body):
            match = re.fullmatch(rf"({_NAME})\s*\[(.*)\]\s*(?::\s*(\S+))?", item.text)
            if not match:
                raise item.error(
                    f"Expected a name and a shape, as in: #pragma wb {self.kind} A[m, n]"
                )
            extents = [self.arithmetic(extent) for extent in _items(item.cut(*match.span(2)))]
            stated = {"type": _type_name(item.cut(match.start(3)))} if match[3] else {}
            yield self.emit(match[1], item, *extents, **stated)

    def types(self, body: Span) -> Iterator[Statement]:
        for item in _items(body):
            name, value = self.assignment(item, "real = complex64")
            yield self.emit(name, item, _type_name(value))

    def settings(self, body: Span, example: str) -> tuple[str, dict[str, Span]]:
        """`[TARGET:] a = …, b = …`, where a value may be a tuple without its brackets."""
        colons = _outermost(body, ":")
        target = body.cut(0, colons[0].start()).text if colons else ""
        found: dict[str, Span] = {}
        for item in _items(body.cut(colons[0].end()) if colons else body):
            if found and not re.match(rf"{_NAME}\s*=(?!=)", item.text):
                name, first = found.popitem()
                found[name] = body.cut(
                    first.start - body.start, item.start - body.start + len(item.text)
                )
                continue
            name, value = self.assignment(item, example)
            if name in found:
                raise item.error(f"'{name}' is given twice.")
            found[name] = value
        return target, found

    def launch(self, body: Span) -> Iterator[Statement]:
        cpp = re.match(rf"({_NAME}(?:::{_NAME})*)\s*(?:<(.*)>\s*)?:(?!:)", body.text)
        arguments = self.template_arguments(body.cut(*cpp.span(2))) if cpp and cpp[2] else []
        values = [self.template_argument(argument) for argument in arguments]
        kernel, found = self.settings(body.cut(cpp.end() if cpp else 0), "global = n, local = 64")
        if self.has_programs:
            if values or "grid" not in found or found.keys() & {"global", "local", "block"}:
                raise body.error(
                    "A launch gives only a grid here, since num_warps settles the block. "
                    "For example: launch kernel: grid = cdiv(n, BLOCK)"
                )
        elif ("global" in found) == ("grid" in found) or ("local" in found and "block" in found):
            slips = get_close_matches("global", found, 1) or get_close_matches("grid", found, 1)
            slips = [slip for slip in slips if slip not in ("global", "grid", "local")]
            hint = f" Is '{slips[0]}' misspelt?" if slips else ""
            raise body.error(f"A launch needs either global (and local), or grid and block.{hint}")
        elif "grid" in found and not found.keys() & {"block", "local"}:
            raise body.error("'grid' counts work-groups, so it needs 'block' too.")
        settings = {key: self.arithmetic(span) for key, span in found.items()}
        yield self.emit(cpp[1] if cpp else kernel, body, *values, **settings)

    def template_arguments(self, listing: Span) -> list[Span]:
        """A comma inside the angle brackets of a type or a function is that one's own."""
        found: list[Span] = []
        depth = 0
        for item in _items(listing):
            first = found.pop() if depth > 0 else item
            found.append(listing.cut(*(at - listing.start for at in (first.start, _end(item)))))
            opened = [m for m in _CPP_NAME.finditer(item.text) if m[0].endswith("<")]
            depth += sum(match[1] not in self.declared for match in opened)
            depth = max(depth - item.text.count(">"), 0)
        return found

    def template_argument(self, span: Span) -> str:
        """An expression if it reads a declared name, and else C++ as it stands, such as a type.

        In C++ such as `Shape<ROWS, 4>`, the declared names become placeholders.
        """
        words = re.finditer(rf"(?<![\w.])(?<!::){_NAME}", span.text)
        reads = [word for word in words if word[0] in self.declared]
        own = (
            m for m in _CPP_NAME.finditer(span.text) if m[1] not in (*FUNCTIONS, *keyword.kwlist)
        )
        if reads and not any(m[1] not in self.declared or m[0].endswith("::") for m in own):
            return self.arithmetic(span)
        text = span.text
        for word in reversed(reads):
            self.reads[word[0]] = span.locate(word.start())
            text = f"{text[: word.start()]}@{word[0]}@{text[word.end() :]}"
        return repr(text.replace("//", "/"))

    def tolerance(self, body: Span) -> Iterator[Statement]:
        output, found = self.settings(body, "y: rtol = 1e-3, atol = 1e-5")
        for key in found.keys() - {"rtol", "atol"}:
            raise body.error(f"Unknown tolerance '{key}'. {suggest(key, ['rtol', 'atol'])}")
        yield self.emit(output, body, **{key: self.arithmetic(span) for key, span in found.items()})

    def python(self, body: Span) -> Iterator[Statement]:
        if self.kind == "expect" and (sides := python.function_and_value(body)):
            function, value = sides
            self.reads = python.names_in(value) | self.reads
            own = python.names_in(function)
            name = f"({ast.unparse(python.tree_of(function))})"
            yield self.emit(name, body, value.text, reads=" ".join(own))
            return
        name, value = self.assignment(body, "y = A @ x")
        self.reads = python.names_in(value) | self.reads
        is_zero = self.kind == "init" and re.fullmatch(r"0(\.0*)?", value.text)
        yield self.emit(name, body, "0" if is_zero else value.text)

    def baseline(self, body: Span) -> Iterator[Statement]:
        match = re.match(r"(\w[\w .+-]*?)\s*=(?!=)(?=\s*\S)", body.text)
        if not match:
            raise body.error("Expected NAME = VALUE, as in: #pragma wb baseline NumPy = A @ x")
        self.reads = python.names_in(value := body.cut(match.end())) | self.reads
        yield self.emit(match[1], body, value.text)

    def preparation(self, body: Span) -> Iterator[Statement]:
        name, value = self.assignment(body, "B = B.reshape(n // P, P, k).transpose(0, 2, 1)")
        yield self.emit(name, body, *self.steps(value, name))

    def steps(self, span: Span, buffer: str) -> list[str]:
        found = python.steps_of(span, buffer)
        return [f"{step} {self.arithmetic(given)}" for step, given in found][::-1]

    def modules(self, body: Span) -> Iterator[Statement]:
        """Each is frozen with the template, so its text is its value."""
        for item in _items(body):
            if not (match := re.fullmatch(rf"({_NAME})(?:\s+as\s+({_NAME}))?", item.text)):
                raise item.error(
                    "Name a Python file beside the template, without its .py: "
                    "#pragma wb import reference_math"
                )
            yield self.emit(
                match[2] or match[1], item, module_text(item, match[1], self.folders), file=match[1]
            )

    def allowance(self, body: Span) -> Iterator[Statement]:
        if body.text not in ("races", "slices"):
            raise body.error("You can allow races or slices, as in: #pragma wb allow races")
        yield self.emit("", body, body.text)

    def flags(self, body: Span) -> Iterator[Statement]:
        words = body.text.split()
        if not words[0].startswith("-"):
            raise body.error("Expected compiler options, as in: #pragma wb flags -cl-mad-enable")
        if any(word.startswith(("-I", "-include", "--include", "--pre-include")) for word in words):
            raise body.error(
                "The compiler must not read files itself. Use #include and the include path."
            )
        yield self.emit("", body, *words)


def _type_name(span: Span) -> str:
    name = {"half": "float16", "float": "float32", "double": "float64"}.get(span.text, span.text)
    if name not in TYPE_NAMES:
        raise span.error(f"Unknown type '{name}'. {suggest(name, TYPE_NAMES)}")
    return name


_SYNTAX: dict[str, Callable[[_Parser, Span], Iterator[Statement]]] = {
    **dict.fromkeys(("size", "let", "arg"), _Parser.definitions),
    **dict.fromkeys(("option", "tune"), _Parser.choices),
    **dict.fromkeys(("require", "flops", "bytes", "cost"), _Parser.bare),
    **dict.fromkeys(BUFFER_ROLES, _Parser.buffers),
    **dict.fromkeys(("expect", "init"), _Parser.python),
    "baseline": _Parser.baseline,
    "type": _Parser.types,
    "launch": _Parser.launch,
    "prepare": _Parser.preparation,
    "import": _Parser.modules,
    "include": lambda parser, body: iter(()),  # the reader has dealt with it
    "tolerance": _Parser.tolerance,
    "allow": _Parser.allowance,
    "flags": _Parser.flags,
}
KINDS = tuple(_SYNTAX)
#: Words that people reach for, which no likeness of spelling would correct.
_MEANT = {
    **dict.fromkeys(("local", "__local"), "Declare a __local parameter as scratch."),
    **dict.fromkeys(("const", "constant", "__constant"), "Declare a __constant buffer as in."),
    **dict.fromkeys(("zero", "clear", "fill"), "To start y at zero: #pragma wb init y = 0"),
    "shared": "Dynamic shared memory belongs to a launch: launch …, shared = BYTES",
    "cluster": "Clusters belong to a launch: launch …, cluster = (2, 1, 1)",
    "cooperative": "That belongs to a launch: launch …, cooperative = 1",
    "tensor_map": "A tensor map is an argument: arg map_a = tensor_map(A, box=(64, 64))",
    "from": "Import the whole module: #pragma wb import reference_math",
    "struct": "A struct needs no directive. Declare its buffer or its arg like any other.",
    "options": "Compiler options go in flags, and variants of the problem in option.",
}


def _parse(
    line: Span, declared: Collection[str], folders: Sequence[Path], has_programs: bool
) -> list[Statement]:
    kind = re.split(r"\W", line.text)[0]
    if kind not in _SYNTAX:
        hint = _MEANT.get(kind) or suggest(kind, KINDS)
        raise line.error(f"Unknown directive '{kind}'. {hint}")
    body, condition = line.cut(len(kind)), None
    # An `if` that no `else` answers starts the condition.
    unanswered: list[re.Match[str]] = []
    for match in _outermost(body, "if", "else") if kind != "include" else ():
        if match[0] == "if":
            unanswered.append(match)
        elif unanswered:
            unanswered.pop()
    if unanswered:
        body, condition = body.cut(0, unanswered[0].start()), body.cut(unanswered[0].end())
    if not body.text:
        raise line.error(f"'{kind}' needs something after it.")
    try:
        statements = list(
            _SYNTAX[kind](_Parser(kind, condition, declared, folders, has_programs), body)
        )
    except TemplateError:
        refuse_habits(line, kind, REFUSED)
        raise
    refuse_habits(line, kind, MISREAD)
    return statements


def parse_directives(
    lines: list[Span],
    other_names: Collection[str],
    folders: Sequence[Path],
    has_programs: bool = False,
) -> list[Statement]:
    """Parse all lines of a template. `other_names` are those that no directive declares."""
    naming = (line.text for line in lines if not line.text.startswith("baseline"))
    declared = {name for text in naming for name in re.findall(rf"({_NAME})\s*[=[]", text)}
    imports = " ".join(line.text for line in lines if line.text.startswith("import"))
    known = {*declared, *re.findall(_NAME, imports), *other_names, *FUNCTIONS, "np"}
    values = [line.text for line in lines if re.match(r"(?:size|option|tune|let|arg)\b", line.text)]
    valued = {*re.findall(rf"({_NAME})\s*=(?!=)", " ".join(values)), *LIMITS}
    return [
        s
        for line in lines
        for s in _parse(_without_comment(line, known), valued, folders, has_programs)
    ]
