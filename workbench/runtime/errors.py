"""The exceptions of the whole package, and the way they point at a user's text."""

from collections.abc import Iterable
from typing import NamedTuple

#: The way out of a full disk, whatever was being written.
MAKE_ROOM = "Free some disk space, or raise the quota or the file size limit"


class Location(NamedTuple):
    """A place in the user's own text. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class WorkbenchError(Exception):
    """The base of every error that the workbench raises on purpose.

    Example:
        >>> try:
        ...     y = twice(x=x[:, None])
        ... except runtime.WorkbenchError as error:
        ...     print(type(error).__name__)
        InputError
    """

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of our own call stack."""
        return f"{type(self).__name__}: {self}".splitlines()


class InputError(WorkbenchError, ValueError):
    """A name, value, array or file that the caller gave can't be used.

    Example:
        >>> try:
        ...     twice(x)
        ... except runtime.InputError as error:
        ...     print(error)
        Pass arrays by name, as in twice(x=…).
    """


class TemplateError(InputError):
    """A template is wrong at a known place.

    Attributes:
        reason: What is wrong.
        where: The place, with its `file`, `line` and `column`.

    Example:
        >>> try:
        ...     wb.parse("#pragma wb tuen WG = 32, 64" + text)
        ... except wb.TemplateError as error:
        ...     print(error.where.line, error.reason)
        1 Unknown directive 'tuen'. Did you mean 'tune'?
    """

    def __init__(self, reason: str, where: Location) -> None:
        super().__init__(reason, where)
        self.reason = reason
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


class DeviceError(WorkbenchError):
    """There is no usable device, or the driver refused an allocation or a launch.

    Example:
        >>> try:
        ...     y = db.kernel("twice")(x=x)
        ... except runtime.DeviceError:
        ...     y = 2 * x  # without the device
    """


class HostMemoryError(WorkbenchError, MemoryError):
    """The host has too little memory. It says nothing about a kernel, or about a check."""


class MissingExtraError(WorkbenchError, ModuleNotFoundError):
    """The workbench or a bundle was installed without an extra that this needs."""


class BuildError(WorkbenchError):
    """The compiler refused a source. The message is its log.

    Example:
        >>> try:
        ...     y = twice(x=x)
        ... except runtime.BuildError as log:
        ...     print(log)
    """


class DatabaseError(WorkbenchError):
    """The database is missing, damaged, another program's, or newer than this release.

    Example:
        >>> try:
        ...     runtime.Database("absent.sqlite")
        ... except runtime.DatabaseError as error:
        ...     print(error)
        There is no database at ...
    """


class NotFoundError(WorkbenchError, LookupError):
    """The database has no answer for a request.

    The kernel is unknown, its options were never tuned, or no configuration's checks cover the
    request.

    Example:
        >>> try:
        ...     db.lookup("twine")
        ... except runtime.NotFoundError as error:
        ...     print("Error:", error)
        Error: ...db.sqlite has no winner for 'twine'. Did you mean 'twice'?
    """


class PluginError(NotFoundError):
    """Another package's driver, language or reader is broken, and so counts as absent."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown NAME": the likely meaning, else the choices."""
    from difflib import get_close_matches

    choices = sorted(set(known))
    by_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(name.lower(), by_case, n=1):
        return f"Did you mean '{by_case[close[0]]}'?"
    if not choices:
        return "There are none."
    more = ", …" if len(choices) > 16 else ""
    return f"Choose from: {', '.join(choices[:16])}{more}."
