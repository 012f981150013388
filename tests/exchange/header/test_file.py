"""The header as a file: its bytes, its diffs, and what it keeps company with."""

import difflib
import subprocess
from pathlib import Path

import pytest

import workbench as wb
from workbench.exchange.header import sources
from workbench.runtime import InputError, NotFoundError
from workbench.runtime.devices import Device
from workbench.store import trials, winners
from workbench.store.store import Store
from workbench.tuning.requests import Reach
from workbench.tuning.workers.worker import Timeouts

CARD = Device("Card", "NVIDIA", "SM9.0", "GPU", "opencl", "580", {"local_mem_size": 49152})


def errors(*names):
    line = ["gcc", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-x", "c", "-"]
    source = "".join(f'#include "{name}"\n' for name in names)
    return subprocess.run(line, input=source, capture_output=True, text=True).stderr


def test_it_records_its_origin_and_another_process_writes_the_same_bytes(stock, header, command):
    winner = stock(2, CARD)
    text = header("first.h", "k")
    command("export", "k", "--format", "header", "-o", "second.h")
    assert Path("second.h").read_text() == text
    assert '{"P=32", "m=1024, n=1024", "WG=2", 1.0, &on_opencl_Card, &source_' in text
    assert all(part in text for part in (winner.source_hash, "Driver: 580", '"SM9.0"'))


def test_a_new_winner_is_one_line_of_a_diff_besides_the_count_and_the_guard(stock, header):
    for m in 64, 256, 512:
        stock(2, CARD, m=m)
    before = header("k.h").splitlines()
    stock(4, CARD, m=128)
    added = [line for line in difflib.ndiff(before, header("k.h").splitlines()) if line[0] == "+"]
    assert len([line for line in added if "WBI_HAS_" not in line and "winners: 4" not in line]) == 1


def test_winners_with_bounds_of_their_own_share_the_source(header):
    lines = "size n = 1", "arg alpha = 2.0", "out y[n]", "launch global = n"
    text = "".join(f"#pragma wb {line}\n" for line in lines)
    code = "__kernel void k(float alpha, __global float *y) { y[get_global_id(0)] = alpha; }"
    store, definition = Store(), wb.parse(text + code)._definition
    for n in range(1, 6):
        subject = trials.TrialKey(definition, definition.plan.point({"n": n}), CARD, "cold", "")
        reach = Reach({"n": 8 * n}, {"alpha": [None, 8.5 * n]}, "")
        entry = winners.Entry(wb.Trial({}, "ok", samples=(1.0,)), {}, {}, True, reach=reach)
        study = trials.begin_study(store, subject, "manual", 0, Timeouts())
        winners.promote(store, study, entry, entry, None, "stocked")
    text = header("k.h")
    assert all(f"(<= alpha {8.5 * n})" in text for n in range(1, 6))
    assert [
        text.count(part) for part in (code, '{WBI_ARG, "alpha"', "const wbi_source source")
    ] == [1] * 3


def test_headers_go_together_unless_they_differ_on_one_kernel(stock, header):
    for name in "a-b", "a_b", "a b":
        stock(2, CARD, name=name)
        header(f"{name}.h", name)
    header("all.h")
    assert errors("a-b.h", "all.h", "a_b.h", "a b.h") == ""
    stock(4, CARD, name="a_b")
    header("newer.h", "a_b")
    assert "other winners for wb_kernel_a_b" in errors("all.h", "newer.h")


def test_devices_and_shipped_winners_can_be_left_out(stock, header):
    stock(2, CARD)
    stock(4, CARD._replace(name="Other"))
    text = header("k.h", "k", device="card")
    assert ('"WG=2"' in text, '"WG=4"' in text) == (True, False)
    assert "H100" in header("gemv.h", "gemv")
    assert "H100" not in header("gemv.h", "gemv", shipped=False)
    with pytest.raises(NotFoundError, match="There are winners on Card"):
        header("k.h", "k", device="voodoo")
    with pytest.raises(InputError):
        header("k.h", "k", values={"prefix": ("x",)})


def test_a_directive_that_is_newer_than_the_header_is_refused_by_name(stock, header, monkeypatch):
    monkeypatch.setattr(sources, "_DIRECTIVES", {*sources._DIRECTIVES} - {"require"})
    stock(2)
    with pytest.raises(InputError, match=r"k uses require \(<text>:5.*--format bundle"):
        header("k")


def test_a_back_end_that_is_newer_than_the_header_is_refused_by_name(stock, header):
    stock(2, CARD._replace(backend="novel"))
    with pytest.raises(InputError, match=r"k was tuned through novel, .*--format sqlite"):
        header("k")
