"""A quick kernel with knobs of every kind, and panels that are closed after each test."""

import logging

import pytest

import workbench as wb
from workbench.widgets import history

SCALE = """\
#pragma wb size n = 1024
#pragma wb option FACTOR = 2, 3
#pragma wb tune WG = 32, 16, 64
#pragma wb tune WRONG = 0, 1
#pragma wb require WG * (WRONG + 1) <= 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = FACTOR * x
#pragma wb flops n
__kernel void scale(const int n, __global const float *x, __global float *y) {
    const int i = get_global_id(0);
    if (i < n) y[i] = WRONG && i >= n / 2 ? 1e9f : FACTOR * x[i];
}
"""


@pytest.fixture(autouse=True)
def _views_stay_quiet(caplog, monkeypatch):
    """A view that fails on its own thread only logs it."""
    monkeypatch.setattr(history, "_runs", {})
    yield
    assert not [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR]


@pytest.fixture
def scale():
    return wb.parse(SCALE)


@pytest.fixture
def explore():
    """`template.explore(…)`, settled, and without builds ahead to keep the machine busy."""
    panels = []

    def opened(template, **settings):
        panels.append(template.explore(**settings))
        panels[-1]._explorer.works_ahead = False
        return panels[-1].wait()

    yield opened
    for panel in panels:
        panel.close()


def _descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from _descendants(child)


class Screen:
    """Finds a panel's widgets by what a user reads on them."""

    def __init__(self, panel):
        self.panel = panel

    def __getitem__(self, label):
        widgets = _descendants(self.panel.widget)
        return next(w for w in widgets if getattr(w, "description", None) == label)

    def set(self, label, value):
        self[label].value = value
        self.panel.wait()

    def press(self, label):
        assert not self[label].disabled
        self[label].click()
        self.panel.wait()

    @property
    def html(self):
        widgets = _descendants(self.panel.widget)
        return "\n".join(w.value for w in widgets if type(w).__name__ == "HTML")

    def open(self, title):
        """Open a tab, and return the rows of its plot's sources."""
        bar, *pages = self.panel._deck.widget.children
        bar.index = bar.titles.index(title)
        self.panel.wait()
        page = _descendants(pages[bar.index])
        self.plot = next((w for w in page if type(w).__name__ == "Plot"), None)
        return self.plot and {
            source: {n: old + self.plot.tail[source][n] for n, old in columns.items()}
            for source, columns in self.plot.base.items()
        }


@pytest.fixture
def screen(explore):
    return lambda template, **settings: Screen(explore(template, **settings))
