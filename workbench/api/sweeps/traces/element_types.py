"""The types of tensors and buffers under NumPy's names, as far as they show without a build."""

import re

from ....runtime.comments import without_comments
from ....runtime.plan import Directive, Plan, Scope

#: NumPy's names, each with those of torch's traces, of C and of options.
_SPELLINGS = {
    "float16": "half, fp16, f16",
    "bfloat16": "bfloat, nv_bfloat16, hip_bfloat16, bf16",
    "float32": "float, single, fp32, f32",
    "float64": "double, fp64, f64",
    "complex64": "complex<float>",
    "complex128": "complex<double>",
    "int8": "signed char, char, i8",
    "int16": "short int, short, i16",
    "int32": "int, i32",
    "int64": "long int, long, long long, i64",
    "uint8": "unsigned char, uchar, u8",
    "uint16": "short unsigned int, unsigned short, ushort, u16",
    "uint32": "unsigned int, uint, u32",
    "uint64": "long unsigned int, unsigned long, ulong, u64",
    "float8_e4m3fn": "e4m3, nv_fp8_e4m3",
    "float8_e5m2": "e5m2, nv_fp8_e5m2",
    "float8_e4m3fnuz": "e4m3fnuz",
    "float8_e5m2fnuz": "e5m2fnuz",
}
_NAMES = {own: name for name, rest in _SPELLINGS.items() for own in (name, *rest.split(", "))}
#: The values of an option `PRECISION`, as CLBlast has them.
_PRECISIONS = {16: "float16", 32: "float32", 64: "float64", 3232: "complex64", 6464: "complex128"}
_POINTER = re.compile(
    r"\b((?:unsigned )?\w+)(?:\s+const)?\s*\*\s*(?:(?:const|_*restrict_*)\s+)*(\w+)\s*[,)]"
)


def numpy_name(spelling: object) -> str | None:
    return _NAMES.get(str(spelling).rpartition("::")[2].lower().lstrip("_").removesuffix("_t"))


def _named_by(option: str, value: object) -> str | None:
    is_precision = option.upper() == "PRECISION" and isinstance(value, int)
    return _PRECISIONS.get(int(str(value))) if is_precision else numpy_name(value)


class BufferTypes:
    """A buffer's type is the stated one, or its parameter's, or that which an option names."""

    def __init__(self, plan: Plan) -> None:
        listed = plan.listed("option")
        #: Those whose values are types.
        self.options = [n for n in listed if all(_named_by(n, value) for value in listed[n])]
        self._declared: dict[str, set[str]] = {}
        for kind, name in _POINTER.findall(without_comments(plan.code).replace("@", "")):
            if numpy_name(kind) or kind in listed or kind in plan.names("type"):
                self._declared.setdefault(name, set()).add(kind)

    def of(self, scope: Scope, buffer: Directive) -> str | None:
        if stated := buffer.settings.get("type"):
            return numpy_name(stated)
        kinds = self._declared.get(buffer.name, set())
        kind = min(kinds) if len(kinds) == 1 else ""
        if aliased := scope.named("type").get(kind):
            return numpy_name(aliased.values[0])
        if fixed := numpy_name(kind):
            return fixed
        option = kind if kind in self.options else next(iter(self.options), "")
        return _named_by(option, scope.find(option))
