"""Which of several nearby winners serves sizes that nobody tuned."""

import pytest

import workbench as wb
from workbench.inspection.targets import device_for
from workbench.runtime import Database, InputError
from workbench.runtime.binding import scope_of
from workbench.runtime.expressions import expression
from workbench.runtime.suitability import formulas

CARD = device_for("sm_90")._replace(name="Card", backend="opencl")
UNITS = CARD.limits["max_compute_units"]
TILED = "#pragma wb launch grid = cdiv(m, WG) * cdiv(n, WG), block = WG\n"
ROWS = "#pragma wb in A[m, n]\n"


def served(device=CARD, **at):
    with Database() as database:
        selection = database.lookup("k", device, **at)
    assert selection.size_match == "nearest"
    return selection.config["WG"]


def test_rows_of_the_same_alignment_count_for_more_than_a_little_distance(stock):
    stock(4, CARD, edit=ROWS, m=UNITS, n=4096)
    stock(1, CARD, edit=ROWS, m=UNITS, n=6001)
    assert [served(m=UNITS, n=n) for n in (4097, 4104, 6000, 6003)] == [1, 4, 4, 1]
    assert served(m=UNITS + 1, n=4096) == 4  # m is no row's length
    stock(2, CARD, edit=ROWS, m=UNITS, n=1024)
    assert served(m=UNITS, n=1025) == 2  # the odd one is too far away


def test_a_tile_that_would_spill_into_another_wave_gives_way(stock):
    stock(64, CARD, edit=TILED, m=64 * 12, n=64 * 11)
    stock(32, CARD, edit=TILED, m=600, n=600)
    assert UNITS == 12 * 11
    assert [served(m=m, n=64 * 11) for m in (760, 776)] == [64, 32]
    assert served(CARD._replace(limits=CARD.limits | {"is_gpu": 0}), m=776, n=64 * 11) == 64


def test_a_stated_cost_takes_the_place_of_the_guess(stock):
    edit = f"{TILED}#pragma wb cost 1 + abs(WG - m / 16) if n < 2000\n"
    stock(64, CARD, edit=edit, m=1024, n=1024)
    stock(32, CARD, edit=edit, m=512, n=1024)
    assert [served(m=m, n=1024) for m in (736, 800)] == [32, 64]
    assert served(m=736, n=64 * 33) == 64  # no cost applies, and its tiles fill three waves


def test_the_nearest_winner_of_the_chosen_configuration_is_named(stock):
    stock(2, CARD, m=1000)
    stock(2, CARD, m=1501)
    with Database() as database:
        assert database.lookup("k", CARD, m=1001).tuned_sizes["m"] == 1000


@pytest.mark.parametrize(
    ("launch", "waste"),
    [
        ("grid = 133, block = 1", 2 * 132 / 133),
        ("grid = (cdiv(m, 64), 66), block = (8, 8)", 128 / 100),
        ("global = (cdiv(m, 64) * 64, 33), local = (64, 1)", 2 * 128 / 100),
        ("grid = min(JOBS, max_compute_units), block = 1", 2 * 132 / 200),
        ("grid = 4 * max_compute_units, block = 1", 1),
        ("grid = (m + 32) * (1 + 1), block = 1", 1),
        ("global = m", 1),
    ],
)
def test_the_waste_is_read_from_any_form_of_launch(launch, waste):
    text = f"""#pragma wb size m = 100
    #pragma wb let JOBS = 2 * m
    #pragma wb out y[m]
    #pragma wb launch {launch}
    __kernel void k(__global float *y) {{}}"""
    plan = wb.parse(text)._definition.plan
    scope = scope_of(plan, CARD.limits, {"m": 100})
    assert expression(formulas(plan).waste)(scope) == pytest.approx(waste)


def test_the_shipped_rule_chooses_gemms_route():
    def route(size):
        with Database() as database:
            found = database.lookup("gemm", device_for("sm_90"), m=size, n=size, k=size)
        return found.config["ROUTE"], found.rule["choice"]["ROUTE"]

    assert (route(700), route(3500)) == (("direct", "direct"), ("indirect", "indirect"))


@pytest.mark.parametrize("text", ["n / 0", "-n", "(n, n)"])
def test_a_cost_that_is_no_amount_is_refused_at_the_first_trial(text):
    lines = "size n = 4", "out y[n]", "launch global = 1", "expect y = 0", f"cost {text}"
    source = "".join(f"#pragma wb {line}\n" for line in lines)
    with pytest.raises(InputError, match=":5:"):
        wb.parse(source + "__kernel void k(__global float *y) {}").at().run()
