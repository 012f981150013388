"""Which tensor of the forward pass each buffer of a backward kernel stands for, by its name."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..plan import Plan
from .outline import ARRAYS, declarations, roles

#: How a gradient may be called, after the buffer that it belongs to.
_PATTERNS = (
    *("grad_{}", "d{}", "d_{}", "{}_grad", "grad{}", "{}grad", "g{}", "g_{}"),
    *("{}_bar", "{}bar", "dLd{}", "dL_d{}", "{}_gradient", "gradient_{}"),
)
#: Words that stand for a buffer of any name, provided that only one has the gradient's shape.
_ANY_OUTPUT = ("out", "output", "outputs", "o", "y", "")
_ANY_INPUT = ("in", "input", "inputs", "inp", "i", "x")


class Pairing(NamedTuple):
    """Each maps buffers of the backward kernel to those of the forward one."""

    #: Its inputs that are the forward's inputs or outputs.
    saved: dict[str, str]
    #: Its inputs that are the gradients of outputs.
    incoming: dict[str, str]
    #: Its outputs, which are the gradients of inputs.
    outgoing: dict[str, str]


def _spellings(name: str) -> set[str]:
    return {pattern.format(name).strip("_") for pattern in _PATTERNS}


def _shapes(plan: Plan, name: str) -> set[tuple[str, ...]]:
    return {tuple(text.replace(" ", "") for text in d.values) for d in declarations(plan, name)}


def _owners(
    forward: Plan, backward: Plan, buffer: str, among: Sequence[str], general: Sequence[str]
) -> list[str]:
    """Those of `among` whose gradient `buffer` may be. The closest kind of match counts."""

    def fits(name: str) -> bool:
        return buffer.lower() in map(str.lower, _spellings(name))

    if named := [name for name in among if buffer in _spellings(name)] or [*filter(fits, among)]:
        return named
    if not any(map(fits, general)):
        return []
    alike = [name for name in among if _shapes(forward, name) & _shapes(backward, buffer)]
    return alike or list(among)


def paired(names: tuple[str, str], forward: Plan, backward: Plan) -> Pairing:
    """`names` are those of the two kernels."""

    def refusal(reason: str) -> InputError:
        return InputError(f"'{names[1]}' can't be the backward of '{names[0]}': {reason}")

    inputs, outputs = forward.names("in"), forward.names("out")
    written = forward.names("inout", "out")
    for name in (name for name in written if name in inputs or roles(forward, name) == {"inout"}):
        raise refusal(
            f"that changes '{name}' in place, and torch takes no gradient through such an "
            "operator. Declare an `in` and an `out` buffer instead."
        )
    pairing = Pairing({}, {}, {})
    for buffer in backward.names(*ARRAYS):
        is_written = buffer in backward.names("out", "inout")
        if not is_written and buffer in (*inputs, *outputs):
            pairing.saved[buffer] = owner = buffer
        else:
            among, general = (inputs, _ANY_INPUT) if is_written else (outputs, _ANY_OUTPUT)
            owners = _owners(forward, backward, buffer, among, general)
            example = next(iter(owners or among), "x")
            advice = f"Call a gradient grad_{example}, d{example} or {example}_grad."
            if len(owners) > 1:
                raise refusal(f"'{buffer}' may be the gradient of {' or '.join(owners)}. {advice}")
            if not owners:
                what = (
                    f"its output '{buffer}' is not"
                    if is_written
                    else f"its input '{buffer}' is not one of {', '.join(inputs + outputs)}, nor"
                )
                raise refusal(f"{what} the gradient of {' or '.join(among)}. {advice}")
            found, owner = pairing.outgoing if is_written else pairing.incoming, owners[0]
            for other in (other for other in found if found[other] == owner):
                raise refusal(f"both '{other}' and '{buffer}' are the gradient of '{owner}'.")
            found[buffer] = owner
        ours, theirs = _shapes(backward, buffer), _shapes(forward, owner)
        if {*map(len, ours)}.isdisjoint(map(len, theirs)):
            raise refusal(
                f"its '{buffer}' has the shape [{', '.join(min(ours))}], but '{owner}' has "
                f"[{', '.join(min(theirs))}]."
            )
    if not pairing.incoming:
        raise refusal(f"it takes no gradient of an output. Add one, such as grad_{outputs[0]}.")
    return pairing
