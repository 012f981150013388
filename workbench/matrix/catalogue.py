"""Which instructions each architecture has."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from .architectures import ARCHITECTURES, WGMMA
from .definition import Instruction

_BUILTIN = "__builtin_amdgcn_"
_TYPES = {"f16": "fp16", "f32": "fp32", "f64": "fp64", "i8": "int8", "i32": "int32"}
_PTX_TYPES = _TYPES | {"s8": "int8", "s32": "int32", "e4m3": "fp8", "e5m2": "bf8"}
_EIGHTS = [f"{a}_{b}" for a, b in product(("fp8", "bf8"), repeat=2)]

# Every MFMA is one of a family whose members keep the same number of values along k in a lane.
# A family is (generations, inputs, that number, cycles at 32×32, forms). The forms are "blocks"
# (32×32, 16×16 and 4×4, side by side across the wave), "single" (32×32 and 16×16), and "sparse".
_MFMA = (
    ("1234", ["f32"], 1, 64, "blocks single"),
    ("1234", ["f16", "i8"], 4, 64, "blocks"),
    ("12", ["f16", "i8"], 4, 64, "single"),
    ("12", ["bf16"], 2, 64, "blocks single"),
    ("234", ["bf16"], 4, 64, "blocks"),
    ("2", ["bf16"], 4, 64, "single"),
    ("34", ["f16", "bf16"], 4, 32, "single"),
    ("3", ["xf32"], 2, 32, "single"),
    ("34", ["i8", *_EIGHTS], 8, 32, "single"),
    ("34", ["f16", "bf16"], 8, 32, "sparse"),
    ("34", ["i8", *_EIGHTS], 16, 32, "sparse"),
    ("4", ["f16", "bf16"], 8, 0, "single"),
    ("4", ["i8"], 16, 0, "single"),
)
# (output, inputs, k). RDNA4 has each in a sparse form too, with twice the k.
_WMMA = [("f32", "f16", 16), ("f32", "bf16", 16), ("f16", "f16", 16), ("bf16", "bf16", 16)]
_WMMA += [("i32", "iu8", 16), ("i32", "iu4", 16)]
_WMMA_OF_RDNA4 = [*_WMMA, ("i32", "iu4", 32), *(("f32", pair, 16) for pair in _EIGHTS)]
# (k, output, inputs). The first with a given k is what a bare "m16n8k16" means.
_MMA = [(k, *types) for k in (16, 8) for types in (("f32", "f16"), ("f32", "bf16"), ("f16", "f16"))]
_MMA += [(8, "f32", "tf32"), (16, "s32", "s8"), (32, "s32", "s8"), (32, "f32", "e4m3")]
_MMA += [(32, "f32", "e5m2")]
# (k, output, A, B), in the same manner.
_WGMMA = [(16, "f32", "f16", "f16"), (16, "f32", "bf16", "bf16"), (16, "f16", "f16", "f16")]
_WGMMA += [(8, "f32", "tf32", "tf32"), (32, "s32", "s8", "s8")]
_WGMMA += product([32], ("f32", "f16"), ("e4m3", "e5m2"), ("e4m3", "e5m2"))
#: The widths that are listed. Any other is found by its name.
_LISTED_N = (8, 64, 128, 256)


def _types(inputs: str, output: str, fnuz: bool = False) -> tuple[str, str, str]:
    names = [f"amd_{n}" if fnuz and "_" in inputs else _TYPES.get(n, n) for n in inputs.split("_")]
    return names[0], names[-1], _TYPES.get(output, output)


def _mfma(
    generation: int,
    inputs: str,
    run: int,
    size: int,
    blocks: int,
    cycles: int,
    sparse: bool = False,
) -> Instruction:
    k = run * 64 // (size * blocks)
    output = {"i8": "i32", "f64": "f64"}.get(inputs, "f32")
    head = f"{'smfmac' if sparse else 'mfma'}_{output}_{size}x{size}x{k}"
    # CDNA3 renamed the instructions. The builtins kept the names that they had.
    old = head + inputs + "_1k" * (inputs == "bf16" and run == 4)
    new = f"{head}{f'_{blocks}b' * (blocks > 1)}_{inputs}"
    inherited = run <= 4 and inputs != "xf32"
    takes: tuple[str, ...] = ("cbsz", "abid", "blgp") if blocks > 1 else ("blgp",)
    if inputs == "f64":
        takes = ("blgp",) * (generation > 2)
    elif generation > 2 and blocks == 1 and inputs != "f32":
        takes = ()
    return Instruction(
        f"v_{new if generation > 2 else old}",
        f"cdna{generation}",
        *(size, size, k),
        *_types(inputs, output, fnuz=generation == 3),
        blocks=blocks,
        sparse=sparse,
        cycles=cycles if generation < 4 else None,
        builtin=_BUILTIN + (old if inherited else new),
        _takes=takes,
        _spellings=(old, new),
    )


def _cdna(generation: int) -> Iterator[Instruction]:
    for size, k in ((16, 128), (32, 64)) if generation == 4 else ():
        stem = f"mfma_scale_f32_{size}x{size}x{k}_f8f6f4"
        types = "fp8", "fp8", "fp32"
        yield Instruction(f"v_{stem}", "cdna4", size, size, k, *types, builtin=_BUILTIN + stem)
    for generations, all_inputs, run, cycles, forms in _MFMA:
        for inputs, form in product(all_inputs, forms.split()):
            for size in (32, 16, 4) if form == "blocks" else (32, 16):
                if str(generation) in generations:
                    blocks = 64 // size if form == "blocks" else 1
                    own = cycles * size // 32
                    yield _mfma(generation, inputs, run, size, blocks, own, form == "sparse")
    if generation > 1:
        yield _mfma(generation, "f64", 1, 16, 1, 32)
        yield _mfma(generation, "f64", 1, 4, 4, 16)


def _rdna(arch: str) -> Iterator[Instruction]:
    newer = arch == "rdna4"
    for sparse in (False, True) if newer else (False,):
        for (output, inputs, k), wave in product(_WMMA_OF_RDNA4 if newer else _WMMA, (32, 64)):
            stem = f"{'swmmac' if sparse else 'wmma'}_{output}_16x16x{k << sparse}_{inputs}"
            cycles = (16 if "16" in inputs else 8) if newer else (16 if inputs == "iu4" else 32)
            yield Instruction(
                f"v_{stem}",
                arch,
                *(16, 16, k << sparse),
                *_types(inputs, output),
                wave=wave,
                sparse=sparse,
                cycles=cycles,
                builtin=f"{_BUILTIN}{stem}_w{wave}{'_gfx12' * (newer and not sparse)}",
                _takes=("opsel",) * (not newer and "16" in output),
            )


def _nvidia() -> Iterator[Instruction]:
    for k, output, inputs in _MMA:
        name = f"mma.sync.aligned.m16n8k{k}.row.col.{output}.{inputs}.{inputs}.{output}"
        a, d = _PTX_TYPES.get(inputs, inputs), _PTX_TYPES[output]
        in_llvm = {"f16": f"{output}.{output}", "e4m3": "", "e5m2": ""}.get(inputs, inputs)
        short = [f"m16n8k{k}{types}" for types in (in_llvm, inputs, f"{output}.{inputs}") if types]
        short += [f"m16n8k{k}"] * (inputs == "f16")
        since = 75 if (inputs, k) == ("f16", 8) else 89 if a in ("fp8", "bf8") else 80
        yield Instruction(
            name, "nvidia", 16, 8, k, a, a, d, wave=32, _spellings=tuple(short), _since=since
        )


def wgmmas(n: int) -> Iterator[Instruction]:
    """Those that are this wide."""
    for k, output, a, b in _WGMMA if n in range(8, 257, 8) else ():
        if a != "s8" or n <= 24 or n % 16 == 0:
            yield Instruction(
                f"wgmma.mma_async.sync.aligned.m64n{n}k{k}.{output}.{a}.{b}",
                WGMMA,
                *(64, n, k),
                *(_PTX_TYPES.get(a, a), _PTX_TYPES.get(b, b), _PTX_TYPES[output]),
                wave=32,
                _spellings=(f"wgmma.m64n{n}k{k}.{a}", *[f"wgmma.m64n{n}k{k}"] * (a == "f16")),
            )


@cache
def catalogue(arch: str) -> tuple[Instruction, ...]:
    """An instruction comes once for each size of wave."""
    assert arch in ARCHITECTURES
    if arch.startswith("cdna"):
        return tuple(_cdna(int(arch[-1])))
    if arch == WGMMA:
        usual = (each for n in _LISTED_N for each in wgmmas(n) if each.a_type == each.b_type)
        return tuple(each for each in usual if each.d_type != "fp16" or each.a_type == "fp16")
    return tuple(_nvidia() if arch == "nvidia" else _rdna(arch))
