"""What the Output tab says of wrong elements, and which of them it sends to the page."""

import numpy as np
import pytest

import workbench as wb
from workbench.tuning.written import Written
from workbench.widgets.outputs.likeness import likeness
from workbench.widgets.outputs.places import whereabouts
from workbench.widgets.outputs.window import first_cut, window

S = np.s_
ROWS, COLUMNS = np.indices((96, 128))
RIGHT = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "places", "said"),
    [
        ((96, 128), [S[:, -8:]], "the last 8 columns"),
        ((96, 128), [S[0]], "the first row"),
        ((96, 128), [S[10:20, 64:]], "rows 10 to 19, and there in the last 64 columns"),
        ((96, 128), [S[-3:], S[:, -8:]], "the last 3 rows, and in the last 8 columns"),
        ((96, 128), [S[0], S[-1], S[:, 0], S[:, -1]], "the first row and the last row, and in"),
        ((96, 128), [S[:, 1::2]], "every 2nd column, from 1 on"),
        ((96, 128), [COLUMNS % 32 >= 28], "the last 4 columns of every 32"),
        ((96, 128), [COLUMNS > ROWS], "the upper triangle, without the diagonal"),
        ((96, 128), [COLUMNS == ROWS], "the diagonal"),
        ((96, 128), [ROWS * 128 + COLUMNS >= 12000], "the last 288 elements (in memory order)"),
        ((96, 128), [S[5, 7:9]], "row 5, and there in columns 7 to 8"),
        ((1000,), [S[31::32]], "every 32nd element, from 31 on"),
        ((1024,), [S[::32]], "every 32nd element, from 0 on"),
        ((1000,), [S[-2:]], "the last 2 elements"),
        ((1000,), [np.arange(1000) % 4 > 0], "the last 3 elements of every 4"),
        ((1000,), [[3, 500, 777]], "elements 3, 500 and 777"),
        ((1024,), [np.delete(np.arange(0, 1024, 16), [5, 9])], "every 16th element, from 0 on"),
        ((4, 16, 16), [S[3]], "the last plane"),
    ],
)
def test_it_says_where_the_errors_lie(shape, places, said):
    wrong = np.zeros(shape, bool)
    for place in places:
        wrong[place] = True
    assert whereabouts(wrong, wrong.sum()).startswith(f"The errors lie in only {said}")


@pytest.mark.parametrize("shape", [(5000,), (96, 128), (8, 32, 32)])
def test_it_sees_no_pattern_in_noise(shape):
    wrong = np.random.default_rng(1).random(shape) < 0.3
    assert whereabouts(wrong, wrong.sum()) == ""


@pytest.mark.parametrize(
    ("got", "said"),
    [
        (RIGHT.T, "equal to the transpose"),
        (-RIGHT, "-1 times the expected ones"),
        (RIGHT - 3, "the expected ones minus 3"),
        (np.roll(RIGHT, 2, 1), "those expected 2 columns earlier"),
        (np.roll(RIGHT, -1, 0), "those expected 1 row later"),
        (RIGHT[::-1], "with the rows in reverse order"),
        (RIGHT[np.random.default_rng(0).permutation(64)], "in another order"),
        (RIGHT**2, "equal to the input x"),
        (0 * RIGHT + 7, "are all 7"),
        (np.where(RIGHT > 0, np.nan, RIGHT), "all NaN"),
        (np.full(RIGHT.shape, -1, "i4").view("f"), "never written"),
        (RIGHT.astype(np.float16), "only slightly off"),
    ],
)
def test_it_says_what_the_wrong_values_are(got, said):
    wrong = (got := got.astype(np.float32)) != RIGHT
    assert said in likeness(got, RIGHT, wrong, wrong.sum(), {"x": RIGHT**2})


def test_a_transpose_of_an_oblong_of_integers_is_seen_and_noise_is_not_explained():
    right = np.random.default_rng(0).integers(0, 100, (24, 40), np.int32)
    got = right.T.reshape(24, 40)
    assert "transpose" in likeness(got, right, got != right, (got != right).sum(), {})
    noise = np.random.default_rng(1).normal(size=RIGHT.shape).astype(np.float32)
    assert likeness(noise, RIGHT, noise != RIGHT, noise.size, {}) == ""


def cells(view):
    return {n: np.frombuffer(c["bytes"], c["type"]) for n, c in view["cells"].items()}


def test_a_thinned_window_shows_every_lone_error_at_its_place():
    got = np.arange(3 * 1500 * 2100, dtype=np.int64).reshape(3, 1500, 2100) + 2**60
    wrong = np.zeros(got.shape, bool)
    wrong[1, 777, 1001] = wrong[1, -1, -1] = True
    buffer = Written("out", got, got - wrong, wrong)
    cut = first_cut(buffer)
    assert cut == [1, None, None]
    shown = cells(view := window(buffer, cut, None))
    assert view["size"] == (256, 256)
    at = shown["wrong"] > 0
    assert (list(shown["rows"][at]), list(shown["columns"][at])) == ([777, 1499], [1001, 2099])
    assert list(shown["got"][at]) == list(got[wrong])
    line = window(buffer, [1, None, 1001], [0, 1, 770, 9999])
    assert (line["zoom"], cells(line)["wrong"].argmax()) == ([0, 1, 770, 1500], 7)


def test_the_tab_follows_the_setting(screen, scale):
    view = screen(scale)
    view.open("Output")
    assert "All of its 1,024 elements are right." in view.html
    view.set("WRONG", True)
    assert "only the last 512 elements. The wrong values are all 1e+09." in view.html
    view.set("WG", 64)
    assert "has written nothing to show" in view.html


def test_fields_and_complex_parts_are_buffers_of_their_own(screen):
    view = screen(
        wb.parse("""
            #pragma wb type float2 = complex64
            #pragma wb out pairs[4], z[4]
            #pragma wb scratch spare[4]
            #pragma wb launch global = 4
            #pragma wb expect pairs = dict(key=np.arange(4), value=1)
            #pragma wb expect z = 1 + 2j
            typedef struct { int key; float value; } Pair;
            __kernel void k(__global Pair *pairs, __global float2 *z, __global int *spare) {
                const int i = get_global_id(0);
                pairs[i].key = spare[i] = i, pairs[i].value = i > 0, z[i] = (float2)(1, 2);
            }
        """)
    )
    view.open("Output")
    assert [label for label, _ in view["Buffer"].options] == [
        *("pairs.key (out)", "pairs.value (out, wrong)", "z.real (out)", "z.imag (out)"),
        "spare (scratch)",
    ]
    assert "1 of 4 elements is wrong. It is at [0]." in view.html
    view.set("Buffer", "spare")
    assert "Nothing is expected of it" in view.html
