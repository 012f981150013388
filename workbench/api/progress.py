"""Progress bars, on standard error."""

from collections.abc import Callable
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

T = TypeVar("T")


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
