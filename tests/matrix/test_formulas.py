"""The C macros, compiled and run against the layouts that they describe."""

import ctypes
import re
import subprocess
from itertools import product

import numpy as np

from workbench import matrix
from workbench.inspection.amd.clang import find_clang


def layouts():
    for one in matrix.instructions():
        yield from (one.layout(name) for name in one.matrices)
    blocks = matrix.instruction("v_mfma_f32_16x16x4f16")
    yield from (blocks.layout("A", cbsz=c, abid=a) for c in (1, 2) for a in range(2**c))
    yield from (blocks.layout("B", blgp=blgp) for blgp in range(8))
    yield matrix.instruction("wmma_f16_16x16x16_f16_w64").layout("D", opsel=4)
    yield matrix.instruction("v_smfmac_f32_16x16x32_f16").layout("index", abid=2)
    scaled = matrix.instruction("v_mfma_scale_f32_32x32x64_f8f6f4")
    yield from (scaled.layout(name, cbsz=2, blgp=4, opsel=3) for name in scaled.matrices)
    mma = matrix.instruction("m16n8k16")
    tiles = blocks.tile(32, 64, 8), blocks.tile(32, 32), mma.tile(48, 24, 32, waves=(2, 3))
    yield from (tile.layout(name) for tile in tiles for name in "ABD")


def function(number, layout):
    """Calls a macro by its number. The arguments are sums, which shows up missing brackets."""
    text = layout.formulas()
    macros = re.findall(r"#define (\w+)(\(.*?\))?", text)
    given = {"wave": "x", "lane": "y", "e": "z", "block": "x", "row": "y", "col": "z"}
    calls = [name + re.sub(r"\w+", lambda m: f"{given[m[0]]} - 1 + 1", p) for name, p in macros]
    stores = "".join(f"*out++ = 1 * {call} * 1;" for call in calls)
    loops = "".join(f"for (int {v} = 0; {v} < n{v}; ++{v})" for v in "xyz")
    forget = "".join(f"#undef {name}\n" for name, _ in macros)
    source = f"{text}\nvoid f{number}(int nx, int ny, int nz, int *out) {{{loops}{{{stores}}}}}\n"
    return source + forget, [name.removeprefix(f"{layout.matrix.upper()}_") for name, _ in macros]


def test_the_macros_agree_with_the_layouts(tmp_path):
    distinct = list(dict.fromkeys(layouts()))
    functions = [function(number, layout) for number, layout in enumerate(distinct)]
    (tmp_path / "all.c").write_text("".join(source for source, _ in functions), "utf-8")
    flags = "-Wall", "-Werror", "-shared", "-fPIC", "-nostdlib"
    subprocess.run([*find_clang("gfx908").command, *flags, "all.c", "-o", "all.so"], check=True)
    library = ctypes.CDLL(str(tmp_path / "all.so"))

    def values(number, shape):
        names = functions[number][1]
        out = np.empty((*shape, len(names)), np.int32)
        library[f"f{number}"](*shape, ctypes.c_void_p(out.ctypes.data))
        return dict(zip(names, np.moveaxis(out, -1, 0), strict=True))

    for number, layout in enumerate(distinct):
        element = (32 * layout.register + layout.bit_lo) // layout.bits
        back = values(number, layout.shape)
        assert (back["LANE"] == layout.lane).all(), layout.formulas()
        assert (back["E"] == element).all(), layout.formulas()
        assert (back.get("WAVE", 0) == layout.wave).all(), layout.formulas()

        waves = int(layout.wave.max()) + layout.wave_copies[-1] + 1
        lanes = np.prod([digit.size for digit in layout._lanes])
        first = np.full((waves, lanes, back["ELEMENTS"].max()), layout.lane.size)
        for waves_on, lanes_on in product(layout.wave_copies, layout.lane_copies):
            places = layout.wave + waves_on, layout.lane + lanes_on, element
            np.minimum.at(first, places, np.arange(layout.lane.size).reshape(layout.shape))
        forth, used = values(number, first.shape), first < layout.lane.size
        held = (forth.get("BLOCK", 0) * layout.shape[1] + forth["ROW"]) * layout.shape[2]
        assert (forth.get("USED", 1) == used).all(), layout.formulas()
        assert ((held + forth["COL"])[used] == first[used]).all(), layout.formulas()
