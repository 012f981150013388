"""What each tab draws."""

import re
from importlib.util import find_spec

import pytest

import workbench as wb
from workbench.widgets import ceilings, history, inspections, listings
from workbench.widgets.charts.effects import by_influence, effects
from workbench.widgets.charts.heat_map import heat_map
from workbench.widgets.charts.trials import trials
from workbench.widgets.ledger import Ledger
from workbench.widgets.plot import Plot
from workbench.widgets.scene import Scene

pytestmark = pytest.mark.slow


def trial(wg, wrong, time_ms):
    config = {"WG": wg, "WRONG": wrong}
    if time_ms is None:
        return wb.Trial(config, "crashed", "SIGSEGV")
    return wb.Trial(config, "ok", samples=(time_ms,) * 3)


@pytest.fixture
def scene(scale):
    found = [trial(32, 0, 4.0), trial(64, 0, None), trial(16, 0, 1.0), trial(16, 1, 2.0)]
    return Scene(scale.at(), Ledger(found), found[0].config, found[0])


def test_trials_have_a_best_so_far_and_failures(scene):
    data = trials(scene).data
    assert (data["right"]["x"], data["right"]["y"]) == ([1, 3, 4], [4, 1, 2])
    assert data["best"] == {"x": [1, 3, 4], "y": [4, 1, 1]}
    assert data["failed"] == {
        "x": [2],
        "setting": ["WG=64, WRONG=0"],
        "outcome": ["crashed: SIGSEGV"],
    }
    assert data["current"] == {"x": [1], "y": [4]}


def test_a_right_trial_without_a_time_is_no_failure(scene):
    scene.ledger.add(wb.Trial({"WG": 64, "WRONG": 1}, "ok"))
    data, cells = trials(scene).data, heat_map(scene, "WG", "WRONG").data["cells"]
    assert (data["failed"]["x"], data["checked"]["x"]) == ([2], [5])
    assert (cells["label"].count("✓"), cells["label"].count("✕")) == (1, 1)


def test_python_is_highlighted_as_python():
    shown = listings.code("@triton.jit\ndef k(n):  # for all\n    return n // 2")
    assert re.findall(r'"wb-(macro|comment|keyword)">([^<]*)', shown) == [
        *[("macro", "@triton.jit"), ("keyword", "def")],
        *[("comment", "# for all"), ("keyword", "return")],
    ]


def test_the_heat_map_and_effects_go_by_each_settings_latest_trial(scene):
    scene.ledger.add(trial(16, 1, 1.5), final=True)
    cells = heat_map(scene, "WG", "WRONG").data["cells"]
    labels = dict(zip(zip(cells["x"], cells["y"], strict=True), cells["label"], strict=True))
    assert [labels[cell] for cell in [("16", "1"), ("64", "0"), ("64", "1")]] == [
        "1.50 ms",
        "✕",
        "",
    ]
    assert by_influence(scene) == ["WG", "WRONG"]
    assert "WG 4.00×, WRONG 1.50×" in effects(scene).caption


def test_a_long_plot_sends_only_its_new_rows(scene):
    plot, sent = Plot(), []
    for index in range(1000):
        scene.ledger.add(trial(16, 0, 5.0 + index))
    plot.show(trials(scene))
    plot.observe(lambda change: sent.append(change.name), ["figure", "base", "tail"])
    scene.ledger.add(trial(16, 0, 0.5))
    plot.show(trials(scene))
    assert sent == ["tail"]
    assert plot.tail["right"]["y"] == [0.5]
    assert len(plot.base["right"]["y"]) == 1003
    plot.close()


def test_a_tap_loads_its_setting(screen, scale):
    view = screen(scale)
    setting = view.open("Heat map")["cells"]["setting"][0]
    view.plot._handle_custom_msg({"kind": "pick", "setting": setting}, [])
    assert view.panel.wait().trial.config == {"WG": 16, "WRONG": 0}
    assert view["WG"].value == 16


def test_sizes_are_swept_on_request(screen, scale):
    view = screen(scale, n=64, WG=16)
    assert not view.open("Sizes")
    view.press("Measure")
    rows = view.open("Sizes")
    assert rows["own"]["x"] == rows["default"]["x"] == [2, 4, 8, 16, 32, 64, 128]
    assert rows["own"]["setting"][0] == "n=2, WG=16, WRONG=0"
    assert view.panel.problem.sizes == {"n": 64}


def test_the_roofline_has_measured_ceilings(screen, scale, device):
    rows = screen(scale).open("Roofline")
    roof = ceilings.measured(device, ceilings.Unit("fp32", "float"))
    assert min(roof[:2]) > 0
    assert rows["roof"]["y"][-1] == roof.gflop_per_s
    assert rows["current"]["x"] == [1 / 8]


def test_a_roofline_says_what_it_lacks(screen, scale):
    view = screen(wb.parse(scale.text.replace("#pragma wb flops n", "")))
    view.open("Roofline")
    assert "#pragma wb flops" in view.html


@pytest.mark.parametrize("stored", [False, True])
def test_edits_are_compared(screen, scale, stored):
    first = screen(scale)
    if stored:
        first.press("Save as winner")
        history._runs.clear()
    view = screen(wb.parse(scale.text + "// <b>second</b>\ntypedef int edited;\n"))
    assert view.open("Edits")["same"]["x"] == [scale.hash[:8], "this source"]
    assert "the previous edit" in view.html
    assert "+// &lt;b&gt;second" in view.html
    assert ("older source" in view.html) == stored


def test_a_users_text_stays_text(screen, scale):
    tag = "<img src=x>"
    text = scale.text.replace("    if (i < n)", f'    if (i == 0) printf("{tag}");\n    if (i < n)')
    view = screen(wb.parse(f"#warning {tag}\n{text}", name=tag))
    view.open("Source")
    assert "#define</span> FACTOR " in view.html
    view.open("Build")
    assert "Printed by the kernel" in view.html
    assert view.html.count("&lt;img src=x&gt;") >= 5
    assert tag not in view.html


@pytest.mark.skipif(find_spec("cuda") is None, reason="NVRTC is not installed")
def test_the_assembly_follows_the_knobs_and_the_target(screen):
    view = screen(wb.load("gemv"), m=64, n=64)
    view.open("Assembly")
    view.set("Target", "sm_80")
    assert "SASS for sm_80" in view.html
    assert "warps, limited by" in view.html
    view.set("Show", "PTX")
    assert ".target</span> sm_80" in view.html
    assert "<b>1,024</b> <span>bytes of shared memory" in view.html
    assert "Generated by" not in view.html
    view.set("WG", 128)
    assert "<b>512</b> <span>bytes of shared memory" in view.html
    view.set("LANES", 512)
    assert ".entry" not in view.html


def test_a_listing_of_ptx_drops_only_what_nothing_uses():
    unused, used = (f".global .align 4 .u32 {name};\n" for name in ("idle", "counter"))
    rows = inspections.ptx_rows(f"//\n// Banner\n{unused}{used}\tld.global.u32 %r1, [counter];")
    assert rows == [(4, used.strip()), (5, "    ld.global.u32 %r1, [counter];")]


def test_baselines_show_in_the_headline_and_in_three_plots(scale, explore):
    from workbench.widgets.ceilings import Ceilings
    from workbench.widgets.charts.roofline import roofline
    from workbench.widgets.charts.sizes import sizes
    from workbench.widgets.charts.trials import trials
    from workbench.widgets.headline import headline

    functions = {"<NumPy>": lambda x, FACTOR: FACTOR * x, "halved": lambda x: x / 2}
    scene = explore(scale, baselines=functions)._explorer.scene()
    assert "&lt;NumPy&gt; (" in headline(scene)
    assert "Baseline halved: wrong" in headline(scene)
    by_size = sizes(scene, "n", "GB/s", [(1024, scene.ledger)])
    for chart in (trials(scene), roofline(scene, Ceilings(10, 100)), by_size):
        assert [name for name in chart.data if "baseline" in name] == ["baseline <NumPy>"]
        assert chart.data["baseline <NumPy>"]["y"]
        assert chart.item()
