"""A source that has no launch directive yet. It can only be compiled."""

from ..runtime.errors import BuildError, TemplateError
from ..runtime.languages.protocols import PROGRAMS
from ..template.readers.c_suggestions import missing_directives
from ..template.readers.triton import suggestions
from ..tuning.local import LocalRunner
from ..tuning.runner import Runner
from ..tuning.trial import Trial


class Unfinished(TemplateError):
    """The kernel compiles, but has no launch directive yet."""

    directives = ""


def unfinished(runner: Runner) -> Trial | None:
    """None if it has a launch. Else return its build's failure, or raise what is to be added."""
    definition, plan = runner.spec.definition, runner.spec.plan
    if plan.of("launch"):
        return None
    trial, compiled = runner.call(LocalRunner.compiled, runner.spec.space.default)
    if compiled is None:
        return trial
    has_programs = PROGRAMS in plan.language.features
    if not (compiled.kernels or has_programs):
        raise TemplateError(
            "The source has no kernel. Declare one with __kernel or __global__.", plan.locate(1)
        )
    if has_programs:
        lines = suggestions.missing_directives(plan)
    else:
        lines = missing_directives(definition, compiled.kernels)
    error = Unfinished(
        f"It {'compiles, but ' * (not has_programs)}needs directives to run. "
        f"Add these and adjust them:\n\n{lines}",
        plan.locate(1),
    )
    error.directives = lines
    raise error


def refuse_unfinished(runner: Runner) -> None:
    with runner:
        if failure := unfinished(runner):
            raise BuildError(failure.message)
