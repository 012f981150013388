"""One kernel's instructions, each with the share of the time that it is estimated to take."""

from collections import Counter
from collections.abc import Iterable

from ..code import Functions, Instruction, Place
from .addresses import Step, steps_of
from .flow import blocks_of

#: In ordinary instructions.
_ACCESS = {"global": 8, "private": 8, "shared": 2}
_MATRIX, _CONVERSION, _DIVISION = 8, 8, 10


class Workload:
    def __init__(self, functions: Functions, symbol: str, double_ratio: int) -> None:
        self._double_ratio = double_ratio
        #: Of the kernel and the functions that it calls, without the paths for rare arguments.
        self.steps: list[Step] = []
        todo, seen = [(symbol, 1)], {symbol}
        for name, calls in todo:
            steps = [s for s in steps_of(blocks_of(functions.get(name, [])), calls) if s.runs]
            self.steps += steps
            for step in sorted(steps, key=lambda step: -step.runs):
                called = step.instruction.target
                if called in functions and called not in seen and "slowpath" not in called:
                    seen.add(called)
                    todo.append((called, step.runs))
        self.total = self.time(self.steps)

    def _price(self, instruction: Instruction) -> int:
        if instruction.kind == "double":
            is_long = instruction.opcode.startswith(("div", "sqrt", "rcp", "rsqrt"))
            return self._double_ratio * (_DIVISION if is_long else 1)
        if instruction.kind in ("widen", "narrow"):
            return max(self._double_ratio, _CONVERSION)
        return _MATRIX if instruction.kind == "matrix" else _ACCESS.get(instruction.space, 1)

    def time(self, steps: Iterable[Step]) -> int:
        return sum(step.runs * self._price(step.instruction) for step in steps)

    def share(self, steps: Iterable[Step]) -> float:
        return self.time(steps) / max(self.total, 1)

    def of(self, *kinds: str) -> list[Step]:
        return [step for step in self.steps if step.instruction.kind in kinds]

    def places(self, steps: Iterable[Step]) -> list[Place]:
        """The lines of these steps, the costliest first."""
        times: Counter[Place] = Counter()
        for step in steps:
            if step.instruction.place:
                times[step.instruction.place] += self.time([step])
        return [place for place, _ in times.most_common()]
