"""Triton. Only the modules that build or interpret import it, and only in worker processes."""

import io
import tokenize

from ...plan import Scope
from ..protocols import PROGRAMS, TENSOR_MAPS, Build, Compiler
from .compilers import ForCards, ForInterpreter

_SILENT = (tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER)
_STRUCTURE = {tokenize.INDENT: "\t", tokenize.DEDENT: "\b", tokenize.NEWLINE: "\n"}


class Triton:
    title, features = "Triton", (PROGRAMS, TENSOR_MAPS)

    def __init__(self) -> None:
        self.compilers: dict[str, Compiler] = {
            "cuda": ForCards(),
            "hip": ForCards(),
            "interpreter": ForInterpreter(),
        }

    def render(self, scope: Scope) -> Build:
        """The code as it is. All that a launch is specialised for goes in its kernel's entry."""
        from .instances import instance

        launches = scope.active("launch")
        return Build(scope.plan.code, (), tuple(instance(scope, d).to_json() for d in launches))

    def tokens(self, code: str) -> list[str]:
        """Blocks count, but not how far they are indented."""
        found = tokenize.generate_tokens(io.StringIO(code).readline)
        return [_STRUCTURE.get(t.type, t.string) for t in found if t.type not in _SILENT]

    def kernel_names(self, code: str) -> list[str]:
        from .signatures import outermost

        return outermost(code)


TRITON = Triton()
