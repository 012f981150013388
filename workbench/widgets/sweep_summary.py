"""The static forms of a sweep and of a cover."""

from markupsafe import Markup

from ..api.sweeps.cover import Cover
from ..api.sweeps.results import Result
from ..api.sweeps.sweep import Sweep
from ..runtime.values import counted, describe
from ..tuning.trial import duration
from .markup import notes, table, title
from .summary import Summary

#: A longer sweep shows only some of its rows, so that a notebook stays small.
_MOST_ROWS = 12


def sweep_title(sweep: Sweep) -> Markup:
    devices = " and ".join(map(str, sweep.devices))
    return title(sweep.template.name, f"sweep of {counted(sweep.total, 'problem')} on {devices}")


def _sweep_table(sweep: Sweep) -> Markup:
    """Rows from all over the sweep, or a trace's heaviest."""
    if not (results := sweep.results):
        return Markup()
    if is_traced := bool(results[0].calls):
        shown = sorted(results, key=lambda result: -(result.share or 0))[:_MOST_ROWS]
    else:
        shown = results[:: -(-len(results) // _MOST_ROWS)]
    knobs, several = list(sweep.template.knobs), len(sweep.devices) > 1

    def cells(result: Result) -> list[object]:
        start: list[object] = [result.device, result.point]
        start += [result.calls, f"{result.share:.1%}"] if is_traced else []
        if (best := result.best) is None:
            return [*start, *("" for _ in knobs), result.state, ""]
        gain = f"{result.speedup:.2f}×" if result.speedup else ""
        gain += "".join(f", {s:.2f}× {b.name}" for b in result.baselines if (s := b.speedup(best)))
        return [*start, *(best.config[knob] for knob in knobs), duration(best.time_ms or 0), gain]

    headings = ["device", "problem", *["calls", "share"] * is_traced, *knobs, "time", "gain"]
    rest = f"{len(shown)} of {len(results):,} rows; to_pandas() has them all."
    rows = table(headings[not several :], (cells(result)[not several :] for result in shown))
    return rows + notes([rest] * (len(shown) < len(results)))


def of_sweep(sweep: Sweep) -> Summary:
    return Summary(repr(sweep), sweep_title(sweep) + notes(sweep.summary()) + _sweep_table(sweep))


def of_cover(cover: Cover, name: str, is_adopted: bool) -> Summary:
    several = len({member.device for member in cover.members}) > 1
    rows = (
        (m.device, describe(m.options | m.config), len(m.sizes), f"{max(m.losses):.1f}%")
        for m in cover.members
    )
    headings = ("device", "configuration", "problems", "worst loss")
    body = (
        title(name, f"cover within {cover.within:g}%")
        + table(headings[not several :], (row[not several :] for row in rows))
        + notes(cover.summary())
        + notes(["Its adopt() stores these as the winners."] * (not is_adopted))
    )
    return Summary(repr(cover), body)
