"""Source, differences and logs as HTML. Every piece of the user's text is escaped."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping

from markupsafe import Markup, escape

from ..inspection.outcome import Report
from ..runtime.languages.protocols import CODE_NAME
from ..tuning.trial import Trial

#: A page grows sluggish beyond this many characters in one listing.
_LONGEST = 100_000
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>"(?:\\.|[^"\\\n])*")
    |(?P<macro>^[ \t]*\#[ \t]*\w+)
    |(?P<number>\b\d[\w.]*)
    |(?P<keyword>\b(?:__\w+|break|case|const|continue|do|else|extern|for|if|inline|kernel|restrict
        |return|size_t|static|struct|switch|template|typedef|unsigned|void|volatile|while
        |(?:bool|u?char|double|float|half|u?int|u?long|u?short)\d*)\b)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_PTX_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<macro>(?<![\w.])\.\w+|\$L\w+)
    |(?P<keyword>(?<=^[ ]{4})[a-z][\w.:]*|\bbra(?:\.uni)?\b)""",
    re.MULTILINE | re.VERBOSE,
)
#: A variable outside any function, such as the headers' constants.
_PTX_VARIABLE = re.compile(r"^\.global .* ([\w$]+)(?:\[\d+\])?(?: = .*)?;\n", re.MULTILINE)
_RESOURCES = {
    "registers": "registers",
    "local_bytes": "bytes of local memory",
    "spills": "bytes spilled",
}
_SPAN = Markup('<span class="wb-{}">{}</span>')
CODE_BLOCK = Markup('<pre class="wb-code">{}</pre>')


def clipped(text: str) -> str:
    more = len(text) - _LONGEST
    return text if more <= 0 else f"{text[:_LONGEST]}\n… and {more:,} more characters"


def heading(text: str) -> Markup:
    return Markup('<div class="wb-heading">{}</div>').format(text)


def aside(text: str) -> Markup:
    return Markup('<div class="wb-aside">{}</div>').format(text)


def code(source: str) -> Markup:
    """Highlighted, and without the gaps that directives left."""
    return highlighted(source.replace(f'#line 1 "{CODE_NAME}"\n', "\n", 1), _TOKEN)


def ptx(assembly: str) -> Markup:
    """Highlighted, and without the banner and unused variables that would fill the first page."""
    text = re.sub(
        r"(?m)^(?://.*|\t// (?:\.globl|begin inline asm|end inline asm).*)\n", "", assembly
    )
    uses = Counter(re.findall(r"[\w$]+", text))
    text = _PTX_VARIABLE.sub(lambda found: found[0] if uses[found[1]] > 1 else "", text)
    return highlighted(text.expandtabs(4), _PTX_TOKEN)


def highlighted(text: str, tokens: re.Pattern[str]) -> Markup:
    text = clipped(re.sub(r"\n{3,}", "\n\n", text).strip("\n"))
    parts, done = [], 0
    for token in tokens.finditer(text):
        parts += [escape(text[done : token.start()]), _SPAN.format(token.lastgroup, token[0])]
        done = token.end()
    return CODE_BLOCK.format(Markup().join([*parts, text[done:]]))


def difference(before: str, after: str) -> Markup:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    old, new = (clipped(text).splitlines() for text in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=1))[2:]
    if not lines:
        return aside("The text is the same, so the change is in a file that it includes.")
    marked = (_SPAN.format(kinds.get(line[0], "same"), line) for line in lines)
    return CODE_BLOCK.format(Markup("\n").join(marked))


def resource_figures(
    resources: Mapping[str, int], labels: Mapping[str, str] = _RESOURCES
) -> Markup:
    figure = Markup('<div class="wb-figure"><b>{:,}</b> <span>{}</span></div>')
    figures = (figure.format(n, labels.get(name, name)) for name, n in resources.items())
    return Markup('<div class="wb-figures">{}</div>').format(Markup().join(figures))


def inspection(report: Report) -> Markup:
    if report.status != "ok":
        return CODE_BLOCK.format(clipped(report.log or report.message))
    # In PTX, "local" is a thread's own memory.
    labels = _RESOURCES | {"local_bytes": "bytes of shared memory"}
    figures = resource_figures({name: getattr(report, name) for name in labels}, labels)
    return figures + heading("PTX") + ptx(report.assembly)


def build_report(trial: Trial) -> Markup:
    """What the compiler said of a trial, and what its kernel printed."""
    parts = [resource_figures(trial.resources)]
    if trial.fingerprint and "registers" not in trial.resources:
        parts.append(aside("This driver doesn't tell how many registers a kernel uses."))
    if trial.flags:
        parts += [heading("Compiler options"), CODE_BLOCK.format(" ".join(trial.flags))]
    parts.append(heading("Build log"))
    if log := trial.log.strip():
        parts.append(CODE_BLOCK.format(clipped(log)))
    else:
        parts.append(aside("The compiler said nothing." if trial.fingerprint else trial.message))
    if trial.output:
        parts += [heading("Printed by the kernel"), CODE_BLOCK.format(trial.output.rstrip())]
    return Markup().join(parts)
