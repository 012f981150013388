"""How quickly the panel answers, how it bears 10,000 trials, and what it adds to a notebook.

    python benchmarks/panel.py

It drives a real JupyterLab in Chromium, so it needs the `dev` extra. A move is timed in the page,
from the key that moves a slider to the frame after the new verdict. Builds start from an empty
cache. The 10,000 trials are made up, and fed to a real panel at 1,000 a second.
"""

import json
import os
import runpy
import statistics
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = runpy.run_path(str(ROOT / "tests" / "browser" / "conftest.py"))

SETUP = """\
import json, random, threading, time
import workbench as wb
from workbench.widgets.explorer import Explorer

spent, measure = {}, Explorer.measure

def timed(self, problem, config, *rest):
    start = time.perf_counter()
    trial = measure(self, problem, config, *rest)
    spent.setdefault(tuple(config.values()), (time.perf_counter() - start) * 1000)
    return trial

Explorer.measure = timed
panel = wb.load("gemv").explore(m=512, n=512, WG=512, LANES=1, VECTOR=1, UNROLL=1)
panel"""
SPENT = "print(json.dumps(list(spent.items())))"
FLOOD = """\
def flood():
    explorer, rng = panel._explorer, random.Random(0)
    scene = explorer.scene()
    configs = [config for config in scene.problem._spec.space if config["WG"] != 512]
    for _ in range(100):
        for _ in range(100):
            time_ms = rng.lognormvariate(0, 0.6)
            status = "ok" if rng.random() > 0.05 else "wrong"
            scene.ledger.add(wb.Trial(rng.choice(configs), status, samples=(time_ms,) * 9))
        explorer.announce()
        time.sleep(0.1)

threading.Thread(target=flood).start()"""

MOVE = """(handle, key) => new Promise((done) => {
    const panel = handle.closest(".wb-panel");
    const shown = () => panel.querySelector('[data-pending="false"] .wb-setting')?.textContent;
    const before = shown();
    const start = performance.now();
    const observer = new MutationObserver(() => {
        const now = shown();
        if (!now || now === before) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done([now, performance.now() - start])));
    });
    observer.observe(panel, { childList: true, subtree: true });
    handle.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""
FRAMES = """(plot) => new Promise((done) => {
    const rows = (name) => plot.figure.sources.get(name).data.x.length;
    const gaps = [];
    let last = performance.now();
    requestAnimationFrame(function frame() {
        gaps.push(performance.now() - last);
        last = performance.now();
        if (rows("right") + rows("failed") < 10000) requestAnimationFrame(frame);
        else done(gaps);
    });
})"""


def report(what, values):
    p95 = statistics.quantiles(values, n=20, method="inclusive")[-1]
    figures = f"{statistics.median(values):7.0f}{p95:7.0f}{max(values):7.0f}{len(values):7}"
    print(f"{what:<58}{figures}", flush=True)


def walk(panel, key):
    """Step LANES, VECTOR and UNROLL through their values, at a brisk hand's pace."""
    moves = []
    for slider, steps in ((1, 6), (3, 3), (4, 3)):
        for _ in range(steps):
            moves.append(panel.get_by_role("slider").nth(slider).evaluate(MOVE, key))
            time.sleep(0.15)
    return moves


def revisit(panel):
    """Back and forth over the last three steps of `walk`."""
    slider, times = panel.get_by_role("slider").nth(4), []
    for key in (["ArrowLeft"] * 3 + ["ArrowRight"] * 3) * 5:
        times.append(slider.evaluate(MOVE, key)[1])
        time.sleep(0.15)
    return times


def neighbours(panel):
    """Down the values of LANES, with time to build ahead before each step, and back."""
    slider, times = panel.get_by_role("slider").nth(1), []
    for _ in range(5):
        time.sleep(4)
        times.append(slider.evaluate(MOVE, "ArrowLeft")[1])
    for _ in times:
        slider.evaluate(MOVE, "ArrowRight")
    return times


def saved_kb(book):
    time.sleep(2)  # the summary follows the panel by up to a second
    book.save()
    return book.path.stat().st_size / 1000


def main(folder):
    os.environ["WORKBENCH_CACHE"] = str(folder / "builds")
    os.environ["POCL_CACHE_DIR"] = str(folder / "pocl")
    with FIXTURES["running_lab"](folder) as lab, FIXTURES["running_browser"]() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1400})
        page.set_default_timeout(FIXTURES["PATIENCE_MS"])
        book = FIXTURES["Notebook"](page, lab, [SETUP, SPENT, FLOOD])
        panel = book.run(0).locator(".wb-panel")
        panel.locator("canvas").first.wait_for()
        panel.scroll_into_view_if_needed()
        print(f"{panel.locator('.wb-device select').input_value()}, {os.cpu_count()} cores")
        print(f"{'milliseconds':<58} median    p95    max  count")

        moves = walk(panel, "ArrowRight")
        listed = json.loads(book.run(1).locator(".jp-OutputArea-output").inner_text())
        spent = {tuple(values): ms for values, ms in listed}
        work = [spent[tuple(int(s.split("=")[1]) for s in shown.split(","))] for shown, _ in moves]
        report("New configuration: building and measuring", work)
        report(
            "New configuration: all else",
            [ms - own for (_, ms), own in zip(moves, work, strict=True)],
        )
        panel.scroll_into_view_if_needed()
        report("Configuration seen before", revisit(panel))
        report("Neighbour after a rest, in all", neighbours(panel))
        small = saved_kb(book)

        book.run(2)
        panel.scroll_into_view_if_needed()
        report(
            "Between frames while 10,000 trials stream in",
            panel.locator(".wb-plot").evaluate(FRAMES),
        )
        time.sleep(2)
        report("Configuration seen before, with 10,000 trials plotted", revisit(panel))
        print(f"Saved notebook: {small:.0f} KB; with 10,000 trials, {saved_kb(book):.0f} KB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
