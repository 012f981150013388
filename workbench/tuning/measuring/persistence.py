"""Programs with variables of their own, in which one run could leave its answer for the next.

Nothing can poison those variables. So each timed run of such a program gets new inputs.
"""

import re
from functools import lru_cache

import numpy as np

from ...runtime.backends.protocols import Compiled
from ...runtime.comments import without_comments
from ..checking.fields import Arrays, leaves_of
from ..checking.inputs import InputSet
from ..checking.numbers import is_inexact, parts

#: From this size on, an input is only rotated, which is quicker than shuffling.
_ROTATED = 1 << 16
#: In PTX. One with a first value is a table or a text.
_VARIABLE = re.compile(r"(?m)^(?:\.(?:visible|weak) )?\.global [^=;]* ([\w$]+)(?:\[\d+\])?;")
_NAME = re.compile(r"[ \[]([A-Za-z_$][\w$]*)")


@lru_cache(64)
def _has_variable(assembly: str) -> bool:
    """Headers declare many that no code uses."""
    declared = set(_VARIABLE.findall(assembly))
    return bool(declared) and not declared.isdisjoint(_NAME.findall(_VARIABLE.sub("", assembly)))


@lru_cache(64)
def _declares_variable(source: str) -> bool:
    """Outside all braces, what is neither a type, a function nor a constant is a variable."""
    text = re.sub(r"(?m)^\s*#(?:.*\\\n)*.*", "", without_comments(source))
    if re.search(r"\bstatic\s+(?:__)?global\b", text):
        return True
    while (outer := re.sub(r"\{[^{}]*\}", "@", text)) != text:
        text = outer
    statements = (s.partition("=")[0] for s in re.split(r";|(?<=\))\s*@", text))
    other = r"\(|\b(?:typedef|const|(?:__)?constant)\b|@\s*$"
    return any(s.strip() and not re.search(other, s) for s in statements)


def may_remember(compiled: Compiled) -> bool:
    """Under `-cl-std`, a source may have such variables from version 2 on."""
    source, flags, *_ = compiled.build
    if any(re.match("-cl-std=CL[^1]", flag) for flag in flags) and _declares_variable(source):
        return True
    return _has_variable(compiled.assembly)


def unseen_inputs(input_set: InputSet, rng: np.random.Generator) -> Arrays:
    """Random inputs are shuffled. The user's keep their meaning: only their last bits change."""
    inputs = {name: array.copy() for name, array in input_set.inputs.items()}
    for path, leaf in leaves_of(inputs).items():
        if path in input_set.free and leaf.size >= _ROTATED:
            leaf[...] = np.roll(leaf, rng.integers(1, leaf.size + 1))
        elif path in input_set.free:
            leaf[...] = rng.permutation(leaf.reshape(-1)).reshape(leaf.shape)
        elif is_inexact(leaf.dtype):
            values = parts(np.ascontiguousarray(leaf))
            bits = values.view(f"u{values.itemsize}")
            bits ^= rng.integers(2, size=bits.shape, dtype=bool) & (values % 1 > 0)
            leaf[...] = values.view(leaf.dtype).reshape(leaf.shape)
    return inputs
