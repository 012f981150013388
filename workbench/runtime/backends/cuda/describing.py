"""A CUDA source's parameters and variables, from any compiler that can mangle a name."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ... import structs
from ...comments import without_comments
from ...errors import BuildError
from ...languages.protocols import Build
from ..protocols import Parameter, Variable
from . import signature, variables

#: Builds the source again, and gives the symbol of each of these name expressions.
Ask = Callable[[Sequence[str]], Mapping[str, str]]
_ERROR = re.compile(r"(?m)^\S.*?:\d+:\d+: error: (.*)")


def _with_layouts(
    build: Build, ask: Ask, signatures: dict[str, tuple[Parameter, ...]]
) -> dict[str, tuple[Parameter, ...]]:
    """Where a parameter is a struct, one more build asks for the layouts."""
    asked = {
        (kernel, index): (
            fields,
            signature.struct_question(signature.held_by(kernel, index), fields),
        )
        for kernel, parameters in signatures.items()
        for index, parameter in enumerate(parameters)
        if not (parameter.scalar or parameter.is_tensor_map or parameter.members)
        and (fields := structs.fields_of(build.source, parameter.type_name))
    }
    found = {kernel: list(parameters) for kernel, parameters in signatures.items()}
    if asked:
        with suppress(BuildError):  # a field that the text has misled about; `link` will say so
            answers = ask([text for _, text in asked.values()])
            for (kernel, index), (fields, text) in asked.items():
                layout = signature.struct_layout(fields, answers[text])
                found[kernel][index] = found[kernel][index]._replace(layout=layout)
    return {kernel: tuple(parameters) for kernel, parameters in found.items()}


def _with_members(
    build: Build, ask: Ask, signatures: dict[str, tuple[Parameter, ...]]
) -> dict[str, tuple[Parameter, ...]]:
    """For a struct without a layout, ask about the fields that its `arg` names."""
    asked = {}
    for kernel, parameters in signatures.items():
        for index, (name, space, _, scalar, _, _, _, layout, members) in enumerate(parameters):
            paths = [p.partition(".")[2] for p in build.filled if p.startswith(f"{name}.")]
            is_launched = kernel in build.kernels or not build.kernels
            if space == "value" and not (scalar or layout or members) and is_launched and paths:
                held = signature.held_by(kernel, index)
                asked[kernel, index] = paths, signature.members_question(held, paths)
    if not asked:
        return signatures
    try:
        answers = ask([text for _, text in asked.values()])
    except BuildError as error:
        reason = found[1] if (found := _ERROR.search(str(error))) else error
        raise BuildError(f"error: a dict names a field that can't be filled: {reason}") from None
    whole = {kernel: list(parameters) for kernel, parameters in signatures.items()}
    for (kernel, index), (paths, text) in asked.items():
        members = signature.members(paths, answers[text])
        whole[kernel][index] = whole[kernel][index]._replace(members=members)
    return {kernel: tuple(parameters) for kernel, parameters in whole.items()}


def filled_variables(
    build: Build, names: Mapping[str, str], ask: Ask, readers: Callable[[str], tuple[str, ...]]
) -> tuple[Variable, ...]:
    """`names` has each one's qualified name by its symbol, and `readers` takes that symbol."""
    code, found = without_comments(build.source) if names else "", []
    for symbol, qualified in names.items():
        name = qualified.split("::")[-1]
        parameter = Parameter(name, "constant", variables.type_name(code, name), "", 1, True)
        if name in build.filled:
            fields = structs.fields_of(code, parameter.type_name)
            held = f"wb_held_in<decltype({qualified})>::type"
            asked = [signature.variable_question(qualified)]
            asked += [signature.struct_question(held, fields)] * bool(fields)
            own, *layout = map(ask(asked).__getitem__, asked)
            parameter = signature.parameter(signature.codes(own)[0], name, parameter.type_name)
            described = signature.struct_layout(fields, *layout) if layout else ""
            parameter = parameter._replace(space="constant", const=True, layout=described)
        found.append(Variable(symbol, parameter, readers(symbol)))
    return tuple(found)


def signatures(
    build: Build,
    kernels: Sequence[str],
    answers: Mapping[str, str],
    ask: Ask,
    debugged: Callable[[str], list[tuple[str, str]]],
) -> dict[str, tuple[Parameter, ...]]:
    """`answers` has each kernel's `signature.question`. `debugged` names a kernel's parameters."""
    defined = signature.defined_kernels(build.source)
    if not kernels and not build.kernels and (name := next(filter(defined.get, defined), "")):
        raise BuildError(
            f"error: {name} is a function template, so its launch must give the "
            f"arguments: #pragma wb launch {name}<A, B>: grid = …, block = …"
        )
    found = {}
    for kernel in kernels:
        codes = signature.codes(answers[signature.question(kernel)])
        if (names := signature.written(build.source, kernel, len(codes))) is None:
            names = debugged(kernel)
        if len(names) != len(codes):
            raise BuildError(f"error: give each parameter of {kernel} a name.")
        found[kernel] = tuple(
            signature.parameter(code, *name) for code, name in zip(codes, names, strict=True)
        )
    return _with_members(build, ask, _with_layouts(build, ask, found))
