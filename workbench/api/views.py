"""The one door from the headless objects up to their views, opened only when one is asked for."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .study import Study


def watch(study: "Study") -> "Study":
    """Wait for a study while showing its progress."""
    from .progress import wait_in_terminal

    return wait_in_terminal(study)
