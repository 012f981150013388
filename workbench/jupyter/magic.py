"""`%%gpukernel`: a cell of C or Triton becomes a template, a first trial and a panel."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from ..api import views
from ..api.template import Template, as_folders, checked_baselines
from ..api.unfinished import Unfinished, unfinished
from ..runtime.comments import without_comments
from ..runtime.errors import InputError, TemplateError, WorkbenchError
from ..runtime.languages.protocols import PROGRAMS
from ..runtime.layout import database_path
from ..runtime.plan import Plan
from ..runtime.values import parse_assignments
from ..store.recent import note_use
from ..template.definition import define
from ..template.diagnostics import Diagnostic
from ..template.readers.source import File
from ..tuning.checking.expectation import CheckSettings
from ..tuning.host_memory import explaining_shortage
from ..tuning.trial import Trial
from ..widgets import frontend, markup, summary
from ..widgets.explorer import Explorer
from ..widgets.repeater import Repeater
from ..widgets.scene import Scene
from .arguments import PARSER, checked_name, parse_line
from .marks import Marks

_CELL = "cell"
_KERNEL = re.compile(r"\b_*(?:kernel|global__)\b[^{;]*?\bvoid\b[^{;]*?\b(?!__)([A-Za-z]\w*)\s*\(")
_JITTED = re.compile(r"(?m)^@(?:triton\.)?jit\b[^:]*?^def (\w+)")
_SETTINGS = ("device", "cache", "db", "timeout", "build_timeout")


class KernelError(WorkbenchError):
    """A cell defined no kernel. Its reason reads as a compiler's, without a name in front."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


class _NotCompiled(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


def _quoted(diagnostics: Sequence[Diagnostic], cell: File) -> str:
    """Each diagnostic over its line of the cell, as a compiler would print it."""
    source, lines = cell.text.split("\n"), []
    for diagnostic in diagnostics[:10]:
        file, line, column = diagnostic.where
        lines.append(str(diagnostic))
        if file == _CELL and 0 <= line - cell.first_line < len(source):
            text = source[line - cell.first_line]
            indent = re.sub(r"\S+", lambda word: " " * cell_len(word[0]), text[: column - 1])
            lines += [f"{line:>5} | {text}", f"      | {indent}^"]
    if len(diagnostics) > 10:
        lines.append(f"… and {len(diagnostics) - 10} more.")
    return "\n".join(lines)


def _broken(scene: Scene) -> Exception | None:
    if scene.trial and scene.trial.status == "compile_error":
        return _NotCompiled(scene.trial)
    return scene.error


class Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        #: The variable that each cell last defined, by cell id.
        self._defined: dict[str, str] = {}

    def run(self, line: str, cell: str) -> None:
        file = File(_CELL, cell, Path.cwd(), first_line=self._blank_lines() + 2)
        marks = Marks(self._shell, file)
        self._retract(line, cell)
        try:
            with explaining_shortage():
                self._define(parse_line(line), file, marks)
            return
        except _NotCompiled as failure:
            diagnostics = failure.trial.diagnostics
            errors = any(diagnostic.severity == "error" for diagnostic in diagnostics)
            reason = "" if errors else failure.trial.log or failure.trial.message
        except TemplateError as error:
            diagnostics, reason = (Diagnostic("error", error.where, error.reason),), ""
        except WorkbenchError as error:
            diagnostics, reason = (), str(error)
        marks.show(diagnostics)
        raise KernelError(reason or _quoted(diagnostics, file))

    def _blank_lines(self) -> int:
        """How many stand above the magic in the running cell. IPython passes none of them on."""
        running = self._shell.displayhook.exec_result
        above = re.match(r"(\s*)%%gpukernel", running.info.raw_cell) if running else None
        return above[1].count("\n") if above else 0

    def _retract(self, line: str, cell: str) -> None:
        """Undefine what this cell stands for, first of all, so that no failure can leave it."""
        try:
            name = parse_line(line).name
        except InputError:
            name = next((word for word in line.split()[:1] if word.isidentifier()), None)
        if not name and (kernel := _JITTED.search(cell) or _KERNEL.search(without_comments(cell))):
            name = kernel[1]
        for stale in (name, self._defined.pop(frontend.cell_id() or "", None)):
            self._undefine(stale)

    def _undefine(self, name: str | None) -> None:
        frontend.vacate(name)
        if isinstance(self._shell.user_ns.get(name), Template):
            del self._shell.user_ns[name]

    def _evaluate(self, option: str, text: str | None) -> Any:
        try:
            return None if text is None else self._shell.ev(text)
        except Exception as error:
            raise InputError(f"--{option} {text}: {type(error).__name__}: {error}") from None

    def _define(self, arguments: argparse.Namespace, file: File, marks: Marks) -> None:
        note_use(database_path(arguments.db))
        definition = define(file, arguments.name, as_folders(arguments.include))
        self._undefine(checked_name(definition.name))
        data = CheckSettings(
            self._evaluate("inputs", arguments.inputs),
            self._evaluate("expect", arguments.expect),
            rtol=arguments.rtol,
            atol=arguments.atol,
            baselines=checked_baselines(self._evaluate("baselines", arguments.baselines)),
        )
        template = Template(definition, data)
        values = parse_assignments(arguments.at or "") | parse_assignments(arguments.config or "")
        settings = {n: value for n in _SETTINGS if (value := getattr(arguments, n)) is not None}
        explorer = Explorer(template, values, **settings)
        try:
            self._first_trial(explorer)
        except Unfinished as error:
            explorer.close()
            marks.show(definition.warnings)
            self._suggest(error.directives, definition.plan)
        except BaseException:
            explorer.close()
            raise
        else:
            self._present(explorer, marks)
        self._shell.user_ns[template.name] = template
        if cell_id := frontend.cell_id():
            self._defined[cell_id] = template.name

    def _first_trial(self, explorer: Explorer) -> None:
        """Raise if the text is at fault. A wrong result or a crash is the panel's to show."""
        if failed := unfinished(explorer.runner(explorer.scene().problem)):
            raise _NotCompiled(failed)
        own, kept = explorer.position, frontend.inherited(explorer)
        explorer.go(kept)
        if _broken(explorer.wait()):
            # Without a panel, nobody could move the controls off a configuration that is to blame.
            explorer.go(own)
            if error := _broken(explorer.wait()):
                raise error
            explorer.go(kept)
            explorer.wait()

    def _suggest(self, directives: str, plan: Plan) -> None:
        advice = "To run it, add these directives and adjust the sizes and shapes:"
        advice = advice if PROGRAMS in plan.language.features else f"It compiles. {advice}"
        body = markup.notes([advice]) + markup.code_block(directives)
        frontend.publish(summary.Summary(f"{advice}\n\n{directives}", body).bundle())

    def _present(self, explorer: Explorer, marks: Marks) -> None:
        def mark() -> None:
            if not (scene := explorer.scene()).pending:
                marks.show(scene.diagnostics, scene.profile)

        mark()
        if (live := views.live("panel")) is None:
            print(summary.as_text(explorer.scene()))
            explorer.close()
            return
        explorer.listeners.append(Repeater(mark).request)
        live.Panel(explorer, in_cell=True).display()


def _before_cell(_: object) -> None:
    frontend.vacate()


def register(shell: Any) -> None:
    magic = Magic(shell)

    def gpukernel(line: str, cell: str) -> None:
        magic.run(line, cell)

    gpukernel.__doc__ = (
        "Build, check and time the kernel in this cell, and define its template as a variable."
        f"\n\n{PARSER.format_help()}"
    )
    shell.register_magic_function(gpukernel, "cell")
    # A cell that no longer holds a kernel must end its old panel's work too.
    shell.events.register("pre_run_cell", _before_cell)
