"""`workbench replay`."""

from pathlib import Path
from statistics import mean
from typing import Annotated

import typer

from ..runtime.errors import InputError
from ..tuning.search import DEFAULT_STRATEGY, strategy_class
from ..tuning.search.replay import Recording
from . import options as o
from .output import answer, reporting, table


def replay(
    space: Annotated[
        Path, typer.Argument(help="A CSV file of knobs and time_ms.", show_default=False)
    ],
    evals: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of trials in each run.")
    ] = 100,
    seeds: Annotated[
        int, typer.Option(min=1, metavar="K", help="The number of runs, with seeds from 0.")
    ] = 1,
    prior: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A related space that the search may know."),
    ] = None,
    batch: Annotated[
        int,
        typer.Option(
            min=1, metavar="B", help="Keep B trials under way at once, as B builders would."
        ),
    ] = 1,
    strategy: o.StrategyOption = DEFAULT_STRATEGY,
    as_json: o.Json = False,
) -> None:
    """Run the search on a recorded space, and score it against the known optimum."""
    with reporting(as_json, runs=[]):
        kind, recording = strategy_class(strategy), Recording(space)
        priors = []
        for path in prior or ():
            related = Recording(path)
            if not related.space.knobs.keys() & recording.space.knobs.keys():
                raise InputError(
                    f"{path} has none of the knobs of {space}: {', '.join(recording.space.knobs)}."
                )
            priors.append(related.results)
        runs = [recording.replay(kind, seed, evals, priors, batch) for seed in range(seeds)]
    suggestion_ms = mean(run.suggestion_ms for run in runs)

    def show() -> None:
        counts = [n for n in (10, 25, 50, 100, 200, 500) if n < evals] + [evals]
        found = {n: [recording.fraction(run.trials[:n]) for run in runs] for n in counts}
        rows = [(n, f"{mean(shares):.3f}", f"{min(shares):.3f}") for n, shares in found.items()]
        table(("Trials", "Mean fraction of the optimum", "Worst run"), rows)
        print(
            f"The optimum is {recording.optimum_ms:g} ms. A suggestion took {suggestion_ms:.1f} ms."
        )

    data = {
        "optimum_ms": recording.optimum_ms,
        "fraction": mean(recording.fraction(run.trials) for run in runs),
        "suggestion_ms": suggestion_ms,
        "runs": [
            {
                "seed": run.seed,
                "fraction": recording.fraction(run.trials),
                "trials": [trial._asdict() for trial in run.trials],
            }
            for run in runs
        ],
    }
    answer(as_json, data, show)
