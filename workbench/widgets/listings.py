"""Source, differences and logs as HTML. Every piece of the user's text is escaped."""

import difflib
import keyword
import re
from collections.abc import Mapping

from markupsafe import Markup, escape

from ..runtime.languages.protocols import CODE_NAME
from ..tuning.trial import Trial
from .markup import Figure, aside, code_block, figures, heading

#: A page grows sluggish beyond this many characters in one listing.
_LONGEST = 100_000
_C_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<string>"(?:\\.|[^"\\\n])*")
    |(?P<macro>^[ \t]*\#[ \t]*\w+)
    |(?P<number>\b\d[\w.]*)
    |(?P<keyword>\b(?:__\w+|break|case|const|continue|do|else|extern|for|if|inline|kernel|restrict
        |return|size_t|static|struct|switch|template|typedef|unsigned|void|volatile|while
        |(?:bool|u?char|double|float|half|u?int|u?long|u?short)\d*)\b)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_PYTHON_TOKEN = re.compile(
    rf"""(?P<macro>^[ \t]*(?:\#[ \t]*pragma\b|@[\w.]+))
    |(?P<comment>\#[^\n]*)
    |(?P<string>(?P<quote>"{{3}}|'{{3}}).*?(?P=quote)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')
    |(?P<number>\b\d[\w.]*)
    |(?P<keyword>\b(?:{"|".join(keyword.kwlist)})\b)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
RESOURCES = {
    "registers": "registers",
    "local_bytes": "bytes of local memory",
    "spills": "bytes spilled",
}
_SPAN = Markup('<span class="wb-{}">{}</span>')


def clipped(text: str) -> str:
    more = len(text) - _LONGEST
    return text if more <= 0 else f"{text[:_LONGEST]}\n… and {more:,} more characters"


def tokens_of(source: str) -> re.Pattern[str]:
    return _PYTHON_TOKEN if re.search(r"(?m)^\s*def \w+\(", source) else _C_TOKEN


def code(source: str) -> Markup:
    """Highlighted, and without the gaps that directives left."""
    return highlighted(source.replace(f'#line 1 "{CODE_NAME}"\n', "\n", 1), tokens_of(source))


def highlighted(text: str, tokens: re.Pattern[str]) -> Markup:
    text = clipped(re.sub(r"\n{3,}", "\n\n", text).strip("\n"))
    parts, done = [], 0
    for token in tokens.finditer(text):
        parts += [escape(text[done : token.start()]), _SPAN.format(token.lastgroup, token[0])]
        done = token.end()
    return code_block(Markup().join([*parts, text[done:]]))


def difference(before: str, after: str) -> Markup:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    old, new = (clipped(text).splitlines() for text in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=1))[2:]
    if not lines:
        return aside("The text is the same, so the change is in a file that it includes.")
    marked = (_SPAN.format(kinds.get(line[0], "same"), line) for line in lines)
    return code_block(Markup("\n").join(marked))


def resource_figures(counts: Mapping[str, int], labels: Mapping[str, str]) -> Markup:
    return figures(Figure(f"{count:,}", labels.get(name, name)) for name, count in counts.items())


def build_report(trial: Trial) -> Markup:
    """What the compiler said of a trial, and what its kernel printed."""
    parts = [resource_figures(trial.resources, RESOURCES)]
    if trial.fingerprint and "registers" not in trial.resources:
        parts.append(aside("This driver doesn't tell how many registers a kernel uses."))
    if trial.flags:
        parts += [heading("Compiler options"), code_block(" ".join(trial.flags))]
    parts.append(heading("Build log"))
    if log := trial.log.strip():
        parts.append(code_block(clipped(log)))
    else:
        parts.append(aside("The compiler said nothing." if trial.fingerprint else trial.message))
    if trial.output:
        parts += [heading("Printed by the kernel"), code_block(trial.output.rstrip())]
    return Markup().join(parts)
