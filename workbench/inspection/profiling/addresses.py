"""What registers hold, as sums of unknowns, so that two addresses can be compared.

With `i = blockIdx.x * 256 + threadIdx.x`, the address of the float `x[4 * i + 1]` is
`x + 4096 * blockIdx.x + 16 * threadIdx.x + 4`. That of `x[4 * i]` has the same terms, so they are
4 bytes apart, and the next thread's are 16 further on. The code is read once, from top to bottom.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..code import Formula, Instruction
from .flow import Block

#: The registers in which a thread finds its first index.
_LANES = ("%tid.x", "%laneid", "v0")


class Term(NamedTuple):
    name: str
    #: The kind of the instruction that made it, "loop" for what a loop has added so far, "pitch"
    #: for a product of two unknowns, or "given" if the function starts with it.
    source: str = ""
    #: Whether it differs between neighbouring threads.
    varies: bool = False
    #: Whether it depends on what was loaded.
    is_data: bool = False


class Sum(NamedTuple):
    terms: frozenset[tuple[Term, int]] = frozenset()
    constant: int = 0

    def plus(self, other: "Sum") -> "Sum":
        factors = dict(self.terms)
        for term, factor in other.terms:
            factors[term] = factors.get(term, 0) + factor
        terms = frozenset(pair for pair in factors.items() if pair[1])
        return Sum(terms, self.constant + other.constant)

    def times(self, number: int) -> "Sum":
        terms = frozenset((term, factor * number) for term, factor in self.terms if number)
        return Sum(terms, self.constant * number)

    def has(self, source: str) -> bool:
        return any(term.source == source for term, _ in self.terms)

    @property
    def varies(self) -> bool:
        return any(term.varies for term, _ in self.terms)

    @property
    def is_data(self) -> bool:
        return any(term.is_data for term, _ in self.terms)

    @property
    def buffers(self) -> set[str]:
        """The kernel's arguments that it may point into."""
        return {term.name for term, n in self.terms if term.source == "argument" and n == 1}

    @property
    def stride(self) -> int:
        """What divides the distance between threads. 0 if that is whole rows, or nothing."""
        return math.gcd(*(n for term, n in self.terms if term.varies and term.source != "pitch"))


class Step(NamedTuple):
    instruction: Instruction
    #: How often it is taken to run.
    runs: int
    #: Equal for instructions that run one after the other, apart from bounds checks.
    stretch: int
    address: Sum
    #: The values of its `reads`.
    inputs: tuple[Sum, ...]


def _single(term: Term) -> Sum:
    return Sum(frozenset({(term, 1)}))


def _unknown(name: str, source: str, inputs: Iterable[Sum]) -> Sum:
    terms = [term for each in inputs for term, _ in each.terms]
    is_data = any(term.is_data for term in terms)
    return _single(Term(name, source, any(term.varies for term in terms), is_data))


class _Registers(dict[str, Sum]):
    def __missing__(self, name: str) -> Sum:
        try:
            number = int(name, 0)
        except ValueError:
            return _single(Term(name, "given", name in _LANES))
        return Sum(constant=number - (1 << 32) if 1 << 31 <= number < 1 << 32 else number)

    def value(self, formula: Formula, name: str) -> Sum:
        """`name` is for an unknown, should the result be one."""
        if isinstance(formula, str):
            return self[formula]
        operation = formula[0]
        a, b = self.value(formula[1], f"{name}a"), self.value(formula[2], f"{name}b")
        if operation == "add":
            return a.plus(b)
        if operation == "shl" and not b.terms:
            return a.times(1 << (b.constant & 63))
        if operation == "shl":
            return _unknown(name, "pitch", (a, b))
        a, b = (b, a) if b.terms else (a, b)
        if b.terms:
            return _unknown(name, "pitch" * (operation == "mul"), (a, b))
        if operation == "mul":
            return a.times(b.constant)
        common = math.gcd(a.constant, *(factor for _, factor in a.terms))
        return _unknown(name, "", [a]).times(max(b.constant & -b.constant, common & -common))

    def run(self, instruction: Instruction, address: Sum, inputs: tuple[Sum, ...]) -> None:
        for index, register in enumerate(instruction.writes):
            name = f"{instruction.row}.{index}"
            if instruction.formula and not index:
                self[register] = self.value(instruction.formula, name)
            elif instruction.kind == "argument":
                base = sorted(term.name for term, _ in address.terms)
                self[register] = _single(Term(f"{base}{address.constant + 4 * index}", "argument"))
            elif instruction.kind == "load":
                source = "load" if address.buffers else "table"
                self[register] = _single(Term(name, source, address.varies, is_data=True))
            else:
                self[register] = _unknown(name, instruction.kind, inputs)


def steps_of(blocks: list[Block], calls: int = 1) -> Iterator[Step]:
    """Of a function that runs `calls` times."""
    registers, stretch = _Registers(), 0
    entered: set[int] = set()
    loops: frozenset[int] = frozenset()
    for block in blocks:
        for loop in block.loops - entered:
            inside = (each for other in blocks if loop in other.loops for each in other.code)
            for register in {name for each in inside for name in each.writes}:
                so_far = _single(Term(f"{register} in {loop}", "loop"))
                registers[register] = registers[register].plus(so_far)
        entered |= block.loops
        stretch, loops = stretch + (block.loops != loops), block.loops
        for instruction in block.code:
            address = Sum()
            for part in instruction.address:
                address = address.plus(registers[part])
            inputs = tuple(registers[name] for name in instruction.reads)
            yield Step(instruction, block.runs * calls, stretch, address, inputs)
            registers.run(instruction, address, inputs)
            stretch += instruction.kind == "barrier" or not instruction.continues
