"""What an error may tell its reader to do. A bundle has extras of its own, and no command."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import MissingExtraError

_PACKAGE = __name__.split(".")[-3]
IS_BUNDLE = _PACKAGE != "workbench"


def install(*extras: str) -> str:
    return f"pip install '{_PACKAGE if IS_BUNDLE else 'kernel-workbench'}[{','.join(extras)}]'"


def advice(with_workbench: str, in_bundle: str = "") -> str:
    """The end of a message, with the space before it."""
    sentence = in_bundle if IS_BUNDLE else with_workbench
    return sentence and f" {sentence}"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of what an extra of a bundle brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not IS_BUNDLE:
            raise
        message = f"{error}. Install it: `{install(extra)}`."
        raise MissingExtraError(message, name=error.name) from None
