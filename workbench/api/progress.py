"""Progress bars, on standard error."""

from collections.abc import Callable
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..tuning.trial import duration
from .study import Study

T = TypeVar("T")


def status_line(study: Study) -> str:
    _, left = study.progress()
    parts = [f"{len(study.trials)} trials"]
    if study.best and study.best.time_ms:
        parts.append(f"best {duration(study.best.time_ms)}")
    if study.state == "finals":
        is_past = study.finals
        parts.append(
            "checking the other stored settings" if is_past else "timing the finalists again"
        )
    elif left is not None and study.running:
        parts.append(f"{left:.0f} s left")
    return " · ".join(parts)


def wait_in_terminal(study: Study) -> Study:
    name = study.problem.template.name
    return wait_with_bar(
        name, lambda tick: study.wait(tick=tick), lambda: (study.progress()[0], status_line(study))
    )


def wait_with_bar(
    title: str, wait: Callable[[Callable[[], object]], T], status: Callable[[], tuple[float, str]]
) -> T:
    """Call `wait` with a function that redraws the bar, if standard error is a terminal."""
    console = Console(stderr=True, force_jupyter=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}"),
    )
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=1, status="starting")

        def redraw() -> None:
            if console.is_terminal:
                share, text = status()
                bar.update(task, completed=share, status=text)

        return wait(redraw)
