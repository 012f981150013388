"""X-macro lists, through the C preprocessor and back through a sweep's reader."""

from pathlib import Path

import pytest

import workbench as wb
from workbench.api.sweeps.shapes import points_of


@pytest.fixture
def expanded(program):
    """Each call that a header's list makes, as its arguments."""

    def run(header, macro):
        Path("use.c").write_text(f'#include "{header}"\n#define E(...) __VA_ARGS__;\n{macro}(E, t)')
        text = program("cc", "-E", "-P", "-std=c11", "-Wall", "-Wextra", "-Werror", "use.c")
        calls = text.strip().splitlines()[-1].split(";")[:-1]
        return [call.strip() for call in calls]

    return run


def test_each_shape_is_listed_once_and_can_be_swept_again(stock, card, expanded):
    stock(2, m=64, n=8), stock(4, m=8, n=64), stock(8, card("A"), m=8, n=64, P=64)
    path = wb.export("k", "xmacro", "k.h")
    assert expanded(path, "FOR_K") == ["t, 8, 64", "t, 64, 8"]
    plan = wb.parse("#pragma wb size m = 1, n = 1\n#pragma wb launch global = 1\n")._definition.plan
    assert [p.sizes for p in points_of(plan, {}, path)] == [{"m": 8, "n": 64}, {"m": 64, "n": 8}]


def test_columns_may_be_knobs_and_words_stay_one_argument(stock, expanded):
    stock(2, edit='#pragma wb let A = "T", B = "x, y) \\\\ */", C = WG > 1')
    wb.export("k", "xmacro", "k.h", values={"columns": "P,WG,A,B,C"})
    assert expanded("k.h", "FOR_K") == ['t, 32, 2, T, "x, y) \\\\ */", 1']


def test_odd_names_stay_in_comments_and_get_lists_of_their_own(stock, card, expanded, odd):
    stock(2, card(odd), name=odd), stock(2, name="a-b", m=1), stock(2, name="a_b", m=2)
    wb.export(None, "xmacro", "all.h")
    assert expanded("all.h", "FOR_A_B") == ["t, 1, 1024"]
    assert expanded("all.h", "FOR_A_B_2") == ["t, 2, 1024"]
    assert expanded("all.h", "FOR_A_B_C_D_WG_ERROR_E") == ["t, 1024, 1024"]


def test_bgmvs_shipped_shapes_stand_in_for_punicas_list(shared, expanded):
    theirs, plan = shared / "inputs" / "bgmv_config.h", wb.load("bgmv")._definition.plan
    ours = wb.export("bgmv", "xmacro", "ours.h", shipped=True)
    assert expanded(ours, "FOR_BGMV_WIDE_NARROW") == expanded(theirs, "FOR_BGMV_WIDE_NARROW")
    assert points_of(plan, {}, ours) == points_of(plan, {}, theirs)


def test_pairs_that_make_no_full_table_are_listed_one_by_one(stock, expanded):
    edit = "#pragma wb size x_in = 1, x_out = 1"
    for x_in, x_out in ((8, 256), (256, 8), (512, 16)):
        stock(2, edit=edit, x_in=x_in, x_out=x_out)
    wb.export("k", "xmacro", "k.h")
    assert expanded("k.h", "FOR_K_WIDE_NARROW") == ["t, 8, 256", "t, 16, 512"]
