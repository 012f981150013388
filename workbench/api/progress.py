"""A progress bar for a study, on standard error."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..tuning.trial import duration
from .study import Study


def status_line(study: Study) -> str:
    _, left = study.progress()
    parts = [f"{len(study.trials)} trials"]
    if study.best and study.best.time_ms:
        parts.append(f"best {duration(study.best.time_ms)}")
    if study.state == "finals":
        parts.append("timing the finalists again")
    elif left is not None and study.running:
        parts.append(f"{left:.0f} s left")
    return " · ".join(parts)


def wait_in_terminal(study: Study) -> Study:
    """Wait, and draw the bar if standard error is a terminal."""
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
        task = bar.add_task(study.problem.template.name, total=1, status="starting")
        return study.wait(
            lambda: bar.update(task, completed=study.progress()[0], status=status_line(study))
        )
