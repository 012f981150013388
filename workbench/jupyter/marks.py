"""The output from which the JupyterLab extension draws a cell's error marks and its heat."""

import uuid
from collections.abc import Iterable
from typing import Any

from ..inspection.profiling.profile import Profile
from ..template.diagnostics import Diagnostic
from ..template.readers.source import File
from ..widgets import frontend
from ..widgets.profiles import heat_in

MIME_TYPE = "application/vnd.kernel-workbench.diagnostics+json"


class Marks:
    """One invisible output for each run of a cell, kept current while its panel lives."""

    def __init__(self, shell: Any, source: File) -> None:
        self._shell = shell
        self._source = source
        self._id = uuid.uuid4().hex
        self._shown: dict[str, Any] | None = None

    def show(self, diagnostics: Iterable[Diagnostic], profile: Profile | None = None) -> None:
        marks = {
            "source": self._source.text,
            "line": self._source.first_line,
            "diagnostics": [diagnostic.to_dict() for diagnostic in diagnostics],
            **({"heat": heat_in(profile, self._source.name)} if profile else {}),
        }
        if marks != self._shown and hasattr(self._shell, "kernel"):
            update, self._shown = self._shown is not None, marks
            frontend.publish({MIME_TYPE: marks, "text/plain": ""}, self._id, update)
