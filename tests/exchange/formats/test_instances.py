"""Instance files, beside those that CMake makes from the same template and values."""

import itertools
import json
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database, InputError

TRAITS = {"MXFLATMM_ARCH_TRAITS": "MXFlatmm_GFX950_@A_DATA_TYPE@@B_DATA_TYPE@_Traits"}
AWKWARD = (
    b"\xef\xbb\xbf@WG@ ${WG} $ENV{HOME} \\@WG@ @@WG@@ @WG@WG@ a@b c@d \\n \\\\ ; \\; \xff\r\n"
    b"@a.b@ @TEXT@ mid\rline\r\r\n\n"
    b"#cmakedefine WG @WG@\n# \tcmakedefine\tFLAG x\n#cmakedefine UNSET @UNSET@\n"
    b"  #cmakedefine01 FLAG\n#cmakedefine01 UNSET\nno end of line"
)


def index(folder="out"):
    (path,) = Path(folder).glob("*.json")
    return json.loads(path.read_text())["instances"]


@pytest.fixture
def like_cmake(program):
    """Check each file in the exported CMake list against `configure_file` with these values."""

    def check(template, settings):
        (listing,) = Path("out").glob("*.cmake")
        script = ["cmake_minimum_required(VERSION 3.16)", f"include({listing})"]
        script.append(f'file(WRITE listed "${{{listing.stem.upper()}_SOURCES}}")')
        for number, values in enumerate(settings):
            script += (f"set({name} [====[{value}]====])" for name, value in values.items())
            script.append(f'configure_file("{template}" made/{number} @ONLY)')
        Path("check.cmake").write_text("\n".join(script))
        program("cmake", "-P", "check.cmake")
        ours = [Path(file).read_bytes() for file in Path("listed").read_text().split(";")]
        assert sorted(ours) == sorted({path.read_bytes() for path in Path("made").iterdir()})

    return check


def flatmm(options, persistent, split_k, hot_loop, tail):
    traits = "MXFlatmm_GFX950_{A_DATA_TYPE}{B_DATA_TYPE}_Traits".format(**options)
    layouts = {"A_LAYOUT": "ROW", "B_LAYOUT": "COL", "C_LAYOUT": "ROW"}
    loop = {"HAS_HOT_LOOP": hot_loop, "TAIL_NUMBER": tail, "MXFLATMM_ARCH_TRAITS": traits}
    return {**options, **layouts, **loop, "PERSISTENT": persistent, "SPLIT_K": split_k}


def test_composable_kernels_template_works_from_our_winners(shared, content, like_cmake):
    template = shared / "inputs" / "mx_flatmm_instance.cpp.in"
    with pytest.raises(InputError, match=r"@MXFLATMM_ARCH_TRAITS@ \(mx_flatmm_instance.cpp.in:7\)"):
        wb.export("mx_flatmm", "instances", "out", template=template)
    wb.export("mx_flatmm", "instances", "out", template=template, values=TRAITS, shipped=True)
    settings = []
    for winner in json.loads(content("mx_flatmm", "json"))["winners"]:
        knobs = winner["config"]
        tiles = -(-winner["sizes"]["k"] // knobs["BK"] // (knobs["SLICES"] ** knobs["SPLIT_K"]))
        loop = int(tiles > 2), "ODD" if tiles % 2 else "EVEN"
        settings.append(flatmm(winner["options"], knobs["PERSISTENT"], knobs["SPLIT_K"], *loop))
    assert sum(len(instance["winners"]) for instance in index()) == len(settings) > len(index())
    like_cmake(template, settings)


def test_its_combinations_are_those_of_cmakes_nested_loops(shared, like_cmake):
    template = shared / "inputs" / "mx_flatmm_instance.cpp.in"
    options = Database().lookup("mx_flatmm", "vendor=NVIDIA,type=GPU").options
    values = TRAITS | {"PERSISTENT": "false"}
    with pytest.warns(UserWarning, match="PERSISTENT was set"):
        wb.export(
            *("mx_flatmm", "instances", "out"),
            template=template,
            values=values,
            at=options,
            combinations=True,
            shipped=True,
        )
    loops = itertools.product(["false"], (0, 1), (0, 1), ("ODD", "EVEN"))
    like_cmake(template, [flatmm(options, *setting) for setting in loops])


def test_awkward_text_comes_out_as_from_cmake(stock, card, odd, like_cmake):
    stock(2, card(odd), name=odd)
    Path("odd name;.c.in").write_bytes(AWKWARD)
    text, flags = odd.replace("@", ""), ["on", "Off", "", "n", "x-NOTFOUND", "0.0", "ON"]
    values = {"a.b": "x@WG@", "TEXT": text, "FLAG": flags}
    wb.export(None, "instances", "out", template="odd name;.c.in", values=values)
    settings = [{"WG": 2, "a.b": "x2", "TEXT": text, "FLAG": flag} for flag in flags]
    like_cmake("odd name;.c.in", settings)


def test_combinations_obey_constraints_and_derived_constants(stock):
    stock(
        2, m=384, edit="#pragma wb let TWICE = 2 * WG\n#pragma wb require WG % 64 == 0 || WG == 2"
    )
    Path("k.c.in").write_text("@TWICE@")
    wb.export("k", "instances", "out", template="k.c.in", combinations=True)
    found = {int(entry["values"]["TWICE"]): len(entry["winners"]) for entry in index()}
    assert found == {4: 1, 128: 0, 256: 0, 384: 0, 768: 0}


def test_values_that_spell_alike_get_files_of_their_own(stock):
    stock(2)
    Path("k.c.in").write_text("@A@")
    values = ["x", "X", "x*", "../x", "y" * 300]
    wb.export("k", "instances", "out", template="k.c.in", values={"A": values})
    assert sorted(path.read_text().strip() for path in Path("out").glob("*.c")) == sorted(values)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({}, r"@wg@ \(k.in:1\), @B@ \(k.in:2\).*Did you mean 'WG'"),
        ({"wg": 1, "B": "@C@"}, r"@C@ \(in a --set value\)"),
        ({"wg": "@B@", "B": "@wg@"}, "refer to each other"),
        ({"wg": 1, "B": []}, "'B' has no value"),
        ({"wg": range(101), "B": range(100)}, "over 10,000 files"),
    ],
)
def test_a_placeholder_without_a_value_is_named(stock, values, reason):
    stock(2)
    Path("k.in").write_text("@wg@\n@B@")
    with pytest.raises(InputError, match=reason):
        wb.export("k", "instances", "out", template="k.in", values=values)
    assert not Path("out").exists()
