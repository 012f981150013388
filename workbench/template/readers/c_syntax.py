"""The declarations of a C++ text, as tree-sitter's grammar for CUDA sees them.

It reads all branches of an `#if` and needs no header. So one reading serves every configuration.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from ...runtime.comments import blank

PREPROCESSOR_LINE = re.compile(r"(?m)^[ \t]*#[ \t]*(\w*)(?:.*\\\n)*.*")
WORD = re.compile(r"\b[A-Za-z_]\w*")
_LITERAL = re.compile(
    r"""R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|(?<![\da-fA-F])'(?:\\.|[^'\\\n])+'"""
)
#: What the grammar stumbles over, and no declaration's extent or name depends on.
_ATTRIBUTE = re.compile(
    r"\b(?:__attribute__|__align__|alignas|__launch_bounds__|__cluster_dims__|__maxnreg__|_Pragma)"
    r"\s*\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)|\b__(?:inline__|inline|restrict)\b"
)
_ENDING = re.compile(r"\s*(?:;|:(?!:))")
_SCOPES = ("namespace_definition", "linkage_specification")
_BYTES = {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}
_OPENING = ("namespace", "inline", "extern")
_CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_NAMES = ("identifier", "type_identifier", "field_identifier", "namespace_identifier")
#: The nodes in which a name stands for a type that is being declared.
_OF_TYPES = (
    *("type_parameter_declaration", "variadic_type_parameter_declaration"),
    *("optional_type_parameter_declaration", "alias_declaration", "type_definition"),
)


class Declaration(NamedTuple):
    """One at the level of a namespace, or a member of a class."""

    start: int
    end: int
    #: "function", "variable", "using" for a using-directive, "other", or else "unclear".
    kind: str
    #: What it declares. An operator's name is "operator".
    names: frozenset[str]
    #: Where its body begins, or its end if it has none.
    body: int
    members: tuple["Declaration", ...] = ()
    #: Its namespace, as in `outer::inner::`.
    scope: str = ""


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def parse(text: str) -> Node:
    """The tree's offsets are those of `text`."""
    plain = text.replace("@", "_").encode("ascii", "replace").replace(b"\\\n", b" \n")
    return Parser(_language()).parse(plain).root_node


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """With spaces in these places, so that all else stays on its line and column."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            pieces += [text[position:start], blank(text[max(start, position) : end])]
            position = end
    return "".join(pieces) + text[position:]


def without_literals(code: str) -> str:
    return _LITERAL.sub(lambda match: f'"{blank(match[0][1:-1])}"', code)


def statements(bare: str, specifiers: Collection[str]) -> str:
    """A text without comments, less its preprocessor lines and the macros that are specifiers.

    Where each branch of an `#if` opens or closes a bracket, only the first is kept.
    """
    code, pieces, position = without_literals(bare), list[str](), 0
    #: For each open #if: where its branch began among the pieces, and whether one was uneven.
    branches: list[tuple[int, bool]] = []
    for line in PREPROCESSOR_LINE.finditer(code):
        pieces += [code[position : line.start()], blank(line[0])]
        position = line.end()
        if line[1] in ("else", "elif", "endif") and branches:
            start, is_settled = branches.pop()
            text = "".join(pieces[start:])
            is_uneven = any(text.count(a) != text.count(b) for a, b in ("{}", "()"))
            pieces[start:] = [blank(text) if is_uneven and is_settled else text]
            if line[1] != "endif":
                branches.append((len(pieces), is_settled or is_uneven))
        elif line[1].startswith("if"):
            branches.append((len(pieces), False))
    code = _ATTRIBUTE.sub(lambda match: blank(match[0]), "".join(pieces) + code[position:])
    return WORD.sub(lambda word: blank(word[0]) if word[0] in specifiers else word[0], code)


def _hollow(code: str) -> str:
    """With nothing between its outermost braces, so that no fault in a body can spread."""
    pieces, depth, position = [], 0, 0
    for brace in re.finditer("[{}]", code):
        if brace[0] == "{" and (depth := depth + 1) == 1:
            pieces.append(code[position : (position := brace.end())])
        elif brace[0] == "}" and depth and (depth := depth - 1) == 0:
            pieces.append(" " * (brace.start() - position))
            position = brace.start()
    return "".join(pieces) + code[position:]


def _lone_calls(hollow: str, macros: Collection[str]) -> Iterator[re.Match[str]]:
    """The macros that stand where a declaration would, with or without a semicolon."""
    call = re.compile(
        r"\s*((\w+)(?:\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|(?=\s*[\n;]))\s*;?)"
    )
    for edge in re.finditer(r"\A|[;}]", hollow):
        position = edge.end()
        while (found := call.match(hollow, position)) and found[2] in macros:
            is_whole = re.search(r"[;\n]\s*$", found[1]) or found.end() == len(hollow)
            if not is_whole or hollow.startswith("{", found.end()):
                break
            yield found
            if found[1].endswith(";"):
                break
            position = found.end()


def _declared(node: Node, code: str) -> Iterator[str]:
    """The names that a declaration or a declarator introduces."""
    if node.type in _NAMES:
        yield code[node.start_byte : node.end_byte]
    elif node.type in ("operator_name", "operator_cast"):
        yield "operator"
    elif node.type in ("destructor_name", "parenthesized_declarator", "reference_declarator"):
        yield from _declared(node.named_children[-1], code) if node.named_children else ()
    elif node.type == "using_declaration":
        yield from WORD.findall(code[node.start_byte : node.end_byte])[-1:]
    elif node.type != "template_instantiation":
        parts = [*node.children_by_field_name("declarator"), *node.children_by_field_name("name")]
        kind = node.child_by_field_name("type")
        if kind and kind.child_by_field_name("body"):
            parts.append(kind)
        for part in parts:
            yield from _declared(part, code)


def _is_function(node: Node) -> bool:
    """A pointer to a function is a variable."""
    while node.type != "function_declarator":
        if node.type in ("function_definition", "operator_cast"):
            return True
        is_reference = node.type == "reference_declarator"
        inner = node.named_children[-1] if is_reference else node.child_by_field_name("declarator")
        if inner is None or node.type == "type_definition":
            return False
        node = inner
    name = node.child_by_field_name("declarator")
    return name is not None and name.type != "parenthesized_declarator"


class Outline:
    """`code` is as `statements` gives it. `macros` are the names that the source defines.

    Each declaration begins where the last has ended, so it covers its specifiers and attributes.
    """

    def __init__(self, code: str, macros: Collection[str]) -> None:
        self._code, self._macros = code, macros
        self.namespaces: set[str] = set()
        self.declarations = list(self._within(0, len(code), False))

    def _within(self, start: int, end: int, is_class: bool) -> Iterator[Declaration]:
        head, tail = ("struct _ {", "};") if is_class else ("", "")
        hollow = _hollow(self._code[start:end])
        calls = [call.span(1) for call in _lone_calls(hollow, self._macros)]
        root = parse(text := head + blanked(hollow, calls) + tail)
        block = root.children[0].child_by_field_name("body") if is_class else root
        shift = start - len(head)
        found: list[tuple[int, Node | None]] = [(start + last, None) for _, last in calls]
        found += [(node.end_byte + shift, node) for node in (block.named_children if block else ())]
        for last, node in sorted(found, key=lambda each: each[0]):
            ending = _ENDING.match(self._code, last, end)
            last = ending.end() if ending else min(last, end)
            if node is None:
                yield Declaration(start, last, "unclear", frozenset(), last)
            elif node.type != "access_specifier":
                yield from self._described(node, start, last, text, shift)
            start = last

    def _described(
        self, node: Node, start: int, end: int, text: str, shift: int
    ) -> Iterator[Declaration]:
        inner = node
        while inner.type == "template_declaration" or (
            inner.type in _SCOPES and inner.named_children[-1].type != "declaration_list"
        ):
            inner = inner.named_children[-1]
        kind = inner.child_by_field_name("type")
        holder = kind if kind and kind.type in (*_CLASSES, "enum_specifier") else inner
        block = inner.child_by_field_name("body") or holder.child_by_field_name("body")
        first, last = (block.start_byte + shift, block.end_byte + shift) if block else (end, end)
        if inner.type in _SCOPES:
            own = [word for word in WORD.findall(self._code, start, first) if word not in _OPENING]
            self.namespaces.update(own)
            for each in self._within(first + 1, last - 1, False):
                yield each._replace(scope="".join(f"{name}::" for name in own) + each.scope)
            return
        names, members = {*_declared(inner, text)}, tuple[Declaration, ...]()
        if inner.type == "using_declaration" and inner.children[1].type == "namespace":
            role, names = "using", set()
        elif node.type == "ERROR" or (node.has_error and not names):
            role, names = "unclear", set()
        elif _is_function(inner):
            role = "function"
        else:
            role = "variable" if inner.type == "declaration" and not block else "other"
        if inner.type == "namespace_alias_definition":
            self.namespaces |= names
        elif block and holder.type == "enum_specifier":
            names.update(re.findall(r"[{,]\s*(\w+)", self._code[first:last]))
        elif block and block.type == "field_declaration_list":
            members = tuple(self._within(first + 1, last - 1, True))
        yield Declaration(start, end, role, frozenset(names), first, members)


def conditional(bare: str) -> Iterator[range]:
    """The places within an `#if` other than an include guard."""
    opened: list[int] = []
    is_guarded = bool(re.match(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b", bare))
    for line in PREPROCESSOR_LINE.finditer(bare):
        if line[1].startswith("if"):
            opened.append(line.end())
        elif line[1] == "endif" and len(opened) > is_guarded:
            yield range(opened.pop(), line.start())


def template_of(node: Node) -> Node | None:
    """The declaration of which this name is a template parameter."""
    listing = node.parent and node.parent.parent
    return listing.parent if listing and listing.type == "template_parameter_list" else None


def uses_of(code: str, words: Collection[str]) -> Iterator[tuple[str, str, Node]]:
    """Each place where one of these is the name of something in C++, with the kind of that thing.

    The kinds are "type", "value", and "doubtful" for what might be a product or a macro's value.
    """
    places = [word for word in WORD.finditer(code) if word[0] in words]
    root = parse(code) if places else None
    for word in places:
        node = root and root.descendant_for_byte_range(*word.span())
        if not node or not (parent := node.parent):
            continue
        is_named = any(node in parent.children_by_field_name(f) for f in ("declarator", "name"))
        if parent.type in _OF_TYPES and (is_named or "type_parameter" in parent.type):
            if node != parent.child_by_field_name("default_type"):
                yield word[0], "type", node
        elif node.type == "field_identifier" or (is_named and not parent.has_error):
            before = code[max(word.start() - 80, 0) : word.start()].rstrip()
            yield word[0], "doubtful" if before.endswith(("*", "&")) else "value", node
        elif is_named or parent.type in ("reference_declarator", "variadic_declarator"):
            yield word[0], "doubtful", node


def _divided(a: str, operator: str, b: str) -> str:
    """C rounds a quotient towards zero, and so differs from Python where it is negative."""
    usual = f"{a} {operator.replace('/', '//')} {b}"
    if not re.search("[-~]", a + b):
        return f"({usual})"
    other = f"cdiv({a}, {b})" if operator == "/" else f"{a} - {b} * cdiv({a}, {b})"
    return f"({usual} if {a} * {b} >= 0 else {other})"


def as_python(text: str) -> str | None:
    """C's arithmetic as a directive would write it. None if it holds anything else."""
    source = f"int _ = {text};"

    def spelt(node: Node) -> str:
        own, parts = source[node.start_byte : node.end_byte], node.named_children
        if node.type == "identifier":
            return own
        if node.type == "number_literal":
            digits = own.rstrip("uUlL" if "x" in own.lower() else "uUlLfF")
            return str(int(digits, 8)) if re.fullmatch(r"-?0\d+", digits) else digits
        if node.type == "parenthesized_expression":
            return spelt(parts[0])
        if node.type == "sizeof_expression":
            return str(_BYTES[WORD.findall(own)[-1] if "*" not in own else "long"])
        if node.type == "cast_expression" and WORD.findall(own)[0] in ("float", "double"):
            return f"(1.0 * {spelt(parts[1])})"
        if node.type == "conditional_expression":
            return "({1} if {0} else {2})".format(*map(spelt, parts))
        if node.type == "unary_expression":
            return f"({node.children[0].type}{spelt(parts[0])})"
        if node.type == "binary_expression":
            a, operator, b = spelt(parts[0]), node.children[1].type, spelt(parts[1])
            if operator in ("&&", "||"):
                return f"(1 if {a} {operator} {b} else 0)"
            is_whole = operator in ("/", "%") and not re.search(r"\.|\b\d+[eE]", f"{a} {b}")
            return _divided(a, operator, b) if is_whole else f"({a} {operator} {b})"
        if node.type == "call_expression" and spelt(parts[0]) in ("min", "max"):
            return f"{spelt(parts[0])}({', '.join(map(spelt, parts[1].named_children))})"
        raise ValueError

    root = parse(source)
    try:
        value = None if root.has_error else root.children[0].named_children[-1].named_children[-1]
        return value and spelt(value)
    except (ValueError, LookupError, RecursionError):
        return None
