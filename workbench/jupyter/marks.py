"""The output from which the JupyterLab extension draws a cell's error marks."""

import uuid
from collections.abc import Iterable
from typing import Any

from ..template.diagnostics import Diagnostic
from ..template.readers.source import File
from ..widgets import frontend

MIME_TYPE = "application/vnd.kernel-workbench.diagnostics+json"


class Marks:
    """One invisible output for each run of a cell, kept current while its panel lives."""

    def __init__(self, shell: Any, source: File) -> None:
        self._shell = shell
        self._source = source
        self._id = uuid.uuid4().hex
        self._shown: list[dict[str, Any]] | None = None

    def show(self, diagnostics: Iterable[Diagnostic]) -> None:
        listed = [diagnostic.to_dict() for diagnostic in diagnostics]
        if listed == self._shown or not hasattr(self._shell, "kernel"):
            return
        update, self._shown = self._shown is not None, listed
        marks = {
            "source": self._source.text,
            "line": self._source.first_line,
            "diagnostics": listed,
        }
        frontend.publish({MIME_TYPE: marks, "text/plain": ""}, self._id, update)
