"""What the type names of an OpenCL kernel's parameters stand for.

The driver reports a type as it was written, so `real` stays `real`. To see through it, lines are
added to the source that end the build with errors, and the errors spell out the answer. Later
builds only assert that answer, which is quicker, and quiet: drivers print a count of errors. If a
knob has changed the type, the assertion fails and the question is asked again.
"""

import re
from collections.abc import Callable, Iterator
from itertools import product

from ... import structs
from ..protocols import STRUCT, Typedefs

_SCALARS = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
#: How <workbench/portable.h> declares the one type that OpenCL lacks.
_BFLOAT16 = "struct wb_bfloat16"
_NUMPY_NAMES = _SCALARS | {_BFLOAT16: "bfloat16"}
_BUILT_IN = re.compile(rf"({'|'.join(_NUMPY_NAMES)})(2|3|4|8|16)?")
#: A type's number is its place here, counted from 1. 0 is any other type.
_CANDIDATES = [*product(_SCALARS, ("", "2", "3", "4", "8", "16")), (_BFLOAT16, "")]
#: The file name of the added lines.
ADDED = "wb_types"
#: Clang gives up at twenty.
_MOST_ERRORS = 16

#: Builds the source with these lines added, and returns the errors.
Ask = Callable[[list[str]], str]


def built_in_type(name: str) -> tuple[str, int]:
    """NumPy's name for the scalar, and the lanes. Any other type has no such name."""
    match = _BUILT_IN.fullmatch(name)
    return (_NUMPY_NAMES[match[1]], int(match[2] or 1)) if match else ("", 1)


def _numbered(number: int) -> str:
    return "".join(_CANDIDATES[number - 1]) if 0 < number <= len(_CANDIDATES) else ""


def _declared(doubles: bool) -> dict[int, str]:
    """By its number, a line that declares each built-in type as `wb_t1` and so on."""
    lines = {}
    for number, (scalar, lanes) in enumerate(_CANDIDATES, 1):
        # Declared here, because half2 and its kin exist only where cl_khr_fp16 does.
        vector = f" __attribute__((ext_vector_type({lanes})))" if lanes else ""
        if doubles or scalar != "double":
            lines[number] = f"typedef {scalar} wb_t{number}{vector};"
    return lines


def _measure(name: str, question: structs.Question) -> str:
    """An expression for the answer; for a question of type, that type."""
    subject, path = question
    value = f"(*({name} *)0){path}"
    return {
        "offset": f"__builtin_offsetof({name}, {path[1:]})",
        "type": f"__typeof__(((void)0, {value}))",  # the comma drops the address space
        "size": f"sizeof({value})",
        "alignment": f"__alignof__({name})",
    }[subject]


def _answers(meaning: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", meaning))) if meaning.startswith(STRUCT) else []


def layout(source: str, name: str, meaning: str) -> str:
    if not (answers := _answers(meaning)):
        return ""
    fields = structs.fields_of(source, name)
    return structs.layout(fields, answers, lambda number: built_in_type(_numbered(number)))


def _claims(source: str, name: str, meaning: str) -> Iterator[str]:
    if not meaning.startswith(STRUCT):
        yield f"__builtin_types_compatible_p({name}, {meaning})"
    elif not layout(source, name, meaning):
        yield "0"
    else:
        questions = structs.questions(structs.fields_of(source, name))
        for question, answer in zip(questions, _answers(meaning), strict=True):
            if question.subject != "type":
                yield f"{_measure(name, question)} == {answer}"
            elif known := _numbered(answer):
                yield f"__builtin_types_compatible_p({_measure(name, question)}, {known})"


def assertions(source: str, typedefs: Typedefs) -> list[str]:
    """Lines that build only if the names still stand for the same."""
    claims = (c for name, known in typedefs.items() if known for c in _claims(source, name, known))
    # One line each: older compilers warn of && between constants.
    return [f"typedef char wb_is_{index}[{claim} ? 1 : -1];" for index, claim in enumerate(claims)]


def _aliases(names: list[str], declared: dict[int, str], ask: Ask) -> dict[str, str]:
    """A line for each name and built-in type is an error if the one stands for the other."""
    lines, claims = list(declared.values()), {}
    for name, number in product(names, declared):
        test = f"__builtin_types_compatible_p({name}, wb_t{number})"
        lines.append(f"typedef char wb_probe{len(lines)}[{test} ? -1 : 1];")
        claims[len(lines)] = {name: _numbered(number)}
    meanings = dict.fromkeys(names, "")
    errors = ask([*lines, "typedef char wb_stop[-1];"])
    for line in re.findall(rf"{ADDED}:(\d+):.*negative", errors):
        meanings |= claims.get(int(line), {})
    return meanings


def _struct(source: str, name: str, declared: dict[int, str], ask: Ask) -> str:
    """The answers are the extents in a type that an error message spells out."""
    if not (fields := structs.fields_of(source, name)):
        return ""

    def extent(question: structs.Question) -> str:
        measure = _measure(name, question)
        if question.subject != "type":
            return measure
        tests = (f"{n} * __builtin_types_compatible_p({measure}, wb_t{n})" for n in declared)
        return " + ".join(tests)

    extents = ",\n".join(f"char (*)[1 + {extent(q)}]" for q in structs.questions(fields))
    errors = ask([*declared.values(), f"typedef void wb_answer({extents}); typedef int wb_answer;"])
    told = re.search(r"redefinition with different types.*?'void \(([^']*)'", errors)
    answers = re.findall(r"\[(\d+)\]", told[1]) if told else []
    meaning = STRUCT + " ".join(str(int(answer) - 1) for answer in answers)
    return meaning if layout(source, name, meaning) else ""


def resolve(
    source: str, written: set[str], asserted: Typedefs, doubles: bool, ask: Ask
) -> dict[str, str]:
    """The meaning of each name that is not built in. What was `asserted` is not asked again."""
    names = sorted(name for name in written if not _BUILT_IN.fullmatch(name))
    declared = _declared(doubles)
    known = {name: asserted[name] for name in names if name in asserted}
    while unknown := [name for name in names if name not in known]:
        known |= _aliases(unknown[:_MOST_ERRORS], declared, ask)
    return {name: known[name] or _struct(source, name, declared, ask) for name in names}
