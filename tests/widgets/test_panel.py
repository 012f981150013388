"""The panel, driven through its widgets without a browser."""

import re
import threading
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.store.store import Store
from workbench.store.winners import retire
from workbench.tuning.local import LocalRunner
from workbench.widgets.panel import as_cell

pytestmark = pytest.mark.slow


def test_each_name_gets_a_fitting_control(screen, scale):
    view = screen(
        wb.parse("#pragma wb tune ORDER = up, down\n// ORDER\n#define O ORDER\n" + scale.text)
    )
    kinds = {name: type(view[name]).__name__ for name in ("WG", "WRONG", "ORDER", "FACTOR", "n")}
    assert kinds == {
        "WG": "SelectionSlider",
        "WRONG": "Checkbox",
        "ORDER": "Dropdown",
        "FACTOR": "Dropdown",
        "n": "Text",
    }
    assert (view["WG"].options, view["WG"].value) == ((16, 32, 64), 32)


def test_a_move_is_measured_and_compared_with_the_default(screen, scale, tmp_path):
    view = screen(scale)
    view.set("WG", 64)
    assert view.panel.trial.ok
    assert view.panel.trial.config == {"WG": 64, "WRONG": 0}
    assert "×</b> <span>the default" in view.html
    view.press("×2")
    view.set("FACTOR", 3)
    assert view.panel.problem.sizes | view.panel.problem.options == {"n": 2048, "FACTOR": 3}
    assert view.panel.trial.flops == 2048
    assert not (tmp_path / "db.sqlite").exists()


def test_a_wrong_result_has_a_map_and_no_time(screen, scale):
    view = screen(scale)
    view.set("WRONG", True)
    assert "512 of 1,024 elements are wrong" in view.html
    assert "Where y[1024] is wrong" in view.html
    assert "wb-time" not in view.html
    assert view["Save as winner"].disabled
    view.set("WG", 64)
    assert "require WG * (WRONG + 1) &lt;= 64 fails" in view.html


def test_the_newest_position_wins_and_a_seen_one_is_not_measured_again(screen, scale, monkeypatch):
    view = screen(scale)
    started, release, measured = threading.Event(), threading.Event(), []
    measure = LocalRunner.measure

    def held(self, trial, candidate, *_):
        measured.append(trial.config)
        started.set()
        release.wait()
        return measure(self, trial, candidate)

    monkeypatch.setattr(LocalRunner, "measure", held)
    view["WG"].value = 64
    assert started.wait(120)
    view["WG"].value = 16
    view["WRONG"].value = True
    assert view.panel.trial is None
    release.set()
    assert view.panel.wait().trial.config == {"WG": 16, "WRONG": 1}

    assert view.panel.move(WG=64, WRONG=0).trial.ok
    assert (view["WG"].value, view["WRONG"].value) == (64, False)
    view.panel.wait()
    assert measured == [{"WG": 64, "WRONG": 0}, {"WG": 16, "WRONG": 1}]
    view.press("Time again")
    assert len(measured) == 3


def rest(panel):
    panel._explorer._worker.wait()
    panel._explorer._deepener.wait()


def test_neighbours_are_built_while_idle(explore, scale, monkeypatch):
    panel, built, build = explore(scale), [], LocalRunner.build

    def noted(self, config, *rest):
        built.append(tuple(config.values()))
        return build(self, config, *rest)

    rest(panel)
    monkeypatch.setattr(LocalRunner, "build", noted)
    panel._explorer.works_ahead = True
    rest(panel.move())
    assert sorted(built[:3]) == [(16, 0), (32, 1), (64, 0)]
    assert set(built[3:]) == {(32, 0)}  # for its wide check


@pytest.mark.parametrize(
    ("name", "at_rest", "when_idle", "said"),
    [
        ("wrong/range_softmax", "Wrong full", "Wrong full", "With large values in x"),
        ("races/shared_row_mean", "Right full", "Wrong wide", "mean = sum / 64"),
        ("wrong/sizes_vector_tail", "Right full", "Right, but only here wide", "At m=5, n=65"),
        ("right/keep_silu", "Right full", "Right wide", "GB/s"),
    ],
)
def test_the_verdict_deepens_while_the_knobs_rest(screen, cpu, name, at_rest, when_idle, said):
    def verdict():
        return " ".join(re.search(r'wb-badge">(.*?)<.*?data-depth="(\w+)"', view.html).groups())

    view = screen(wb.load(Path(__file__).parents[1] / f"verdicts/{name}.cl"), device=cpu)
    view.panel.wait()
    assert verdict() == at_rest
    view.panel._explorer.works_ahead = True
    rest(view.panel.move())
    view.panel.wait()
    assert (verdict(), said in view.html) == (when_idle, True)
    assert ("wb-time" in view.html) == when_idle.startswith("Right")


def test_tune_stores_a_winner_that_a_new_panel_loads(screen, scale, device):
    view = screen(scale)
    view["Tune"].click()
    assert view["n"].disabled
    best = view.panel.wait().study.best.config
    assert not view["n"].disabled
    assert view.panel.config == Database().lookup("scale", device).config == best
    assert "Stored as winner" in view.html

    later = screen(scale, WRONG=1)
    rows = later.open("Trials")
    assert len({*rows["right"]["setting"], *rows["failed"]["setting"]}) == 5
    later.press("Load winner")
    assert later.panel.config == best
    assert '<span class="wb-tag">stored winner' in later.html


def test_save_stores_the_present_setting(screen, scale, device, tmp_path):
    view = screen(scale, WG=16, db=tmp_path / "own.sqlite")
    view.press("Load winner")
    assert "No winner is stored" in view.html
    view.press("Save as winner")
    assert Database(tmp_path / "own.sqlite").lookup("scale", device).config["WG"] == 16
    view.press("Load default")
    assert "×</b> <span>the stored winner" in view.html


def test_closing_ends_a_study(screen, scale):
    view = screen(wb.parse(scale.text + "#pragma wb tune MANY = 0..999\nint constant m = MANY;"))
    view["Tune"].click()
    view.panel.close()
    assert view.panel.wait().study.state == "stopped"
    assert not view.panel.study.promoted
    assert view.panel.widget.comm is None


def test_a_foreign_database_is_named_and_left_alone(screen, scale, tmp_path):
    (tmp_path / "db.sqlite").write_text("Not a database, but long enough to be taken for one.")
    view = screen(scale)
    assert view.panel.trial.ok
    assert "not a SQLite file" in view.html
    view.press("Tune")
    assert not view["Tune"].disabled
    assert (tmp_path / "db.sqlite").read_text().startswith("Not a database")


def test_a_bad_size_is_explained_and_can_be_left(screen, scale):
    view = screen(scale)
    for size in ("0", "2**50", "2.7"):
        view.set("n", size)
        assert 'data-status="ok"' not in view.html
        assert "wb-message" in view.html
    view.set("n", "100")
    assert view.panel.trial.ok


def test_a_size_is_typed_as_in_a_directive_or_refused(screen, scale):
    view = screen(scale)
    for text, size in {"1e3": 1000, " 2**9 ": 512, "n + (1 << 4)": 528, "0x40": 64}.items():
        view.set("n", text)
        assert (view.panel.problem.sizes, view["n"].value) == ({"n": size}, str(size))
    for text in ("", "1,000", "4k", "-5", "1e999", "WG", "<b>"):
        view.set("n", text)
        assert (view.panel.problem.sizes, view["n"].value) == ({"n": 64}, "64")
        assert re.search('wb-note">(n can&#39;t be|The size n must be)', view.html), text


def test_a_note_is_shown_only_where_it_holds(screen, scale):
    view = screen(scale, cache="hot")
    view.press("Load winner")
    view.set("WG", 16)
    assert "No winner is stored" not in view.html
    view.press("Save as winner")
    view.set("WG", 64)
    assert "Stored as winner" in view.html
    view.press("÷2")
    assert "Stored as winner" not in view.html + repr(view.panel)
    view.press("×2")
    retire(Store(), view.panel._explorer.scene().winner.id)
    view.press("Time again")
    assert "Stored as winner" not in view.html


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.write_text("Not a database" * 9)])
def test_load_winner_says_that_the_database_is_none(screen, scale, make):
    make(Path("other"))
    view = screen(scale, db="other")
    view.press("Load winner")
    assert re.search('wb-note">Can&#39;t use', view.html)


def test_nothing_moves_the_problem_while_it_is_tuned(screen, scale):
    view = screen(scale)
    view.open("Trials")
    view.panel._explorer.held = True
    view.plot._received(None, {"kind": "pick", "setting": "n=512, WG=16, WRONG=0"}, None)
    with pytest.raises(wb.InputError, match="stay as they are"):
        view.panel.move(FACTOR=3)
    assert view.panel.wait().problem.sizes == {"n": 1024}
    assert "stay as they are" in view.html
    view.plot._received(None, {"kind": "pick", "setting": "n=1024, WG=16, WRONG=0"}, None)
    assert view.panel.config["WG"] == 16


def test_own_arrays_fix_the_sizes(screen, scale):
    view = screen(scale, inputs={"x": np.ones(96, np.float32)})
    assert (view["n"].value, view["n"].disabled, view["×2"].disabled) == ("96", True, True)
    view.open("Sizes")
    assert "settle every size" in view.html


def test_bad_names_and_values_raise(explore, scale):
    with pytest.raises(wb.InputError, match="Did you mean 'n'"):
        scale.explore(N=3)
    with pytest.raises(wb.InputError, match="not one of its listed values"):
        explore(scale).move(WG=5)


def test_a_copied_file_keeps_its_name_and_finds_its_includes(scale, tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "body.h").write_text(scale.text)
    (folder / "2-scale.cl").write_text('#include "body.h"\n')
    cell = as_cell(wb.load(folder / "2-scale.cl"))
    assert cell == f"%%gpukernel _2_scale --include '{folder}'\n#include \"body.h\""
    assert as_cell(wb.load("gemv")).startswith("%%gpukernel gemv\n// y = A x")
