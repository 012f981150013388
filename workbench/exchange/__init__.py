"""Outside formats, one module to a format. `request` states what an export's module implements."""

from importlib import import_module
from typing import NamedTuple

from ..runtime.errors import InputError, suggest
from .request import Output, Request


class Format(NamedTuple):
    module: str
    #: What it is for, in a few words.
    summary: str
    #: The fields of a `Request` that it heeds, beyond `name` and `shipped`.
    takes: tuple[str, ...] = ("device", "at")


FORMATS = {
    "bundle": Format("bundle", "An installable Python package", ("device", "at", "values")),
    "header": Format("header", "One C header with the lookup and the source", ("device",)),
    "xmacro": Format("xmacro", "The tuned shapes as an X-macro list", ("device", "at", "values")),
    "instances": Format(
        "instances",
        "Source files from your @VAR@ template, with a CMake list",
        ("device", "at", "values", "template", "combinations"),
    ),
    "clblast": Format("clblast", "Parameters for CLBlast", ("device", "at", "values")),
    "vllm": Format("vllm", "Triton winners for vLLM's fused MoE", ("device", "at", "values")),
    "sqlite": Format("sqlite_file", "A database with only the winners"),
    "text": Format("text", "Winners and sources as a folder for git"),
    "json": Format("json_list", "Winners and rules as JSON"),
    "csv": Format("csv_table", "Winners as a table"),
    "t4": Format("t4_results", "Every trial, in the auto-tuning community's format"),
}
_FLAGS = {
    "device": "--device",
    "at": "--at",
    "values": "--set",
    "template": "--template",
    "combinations": "--combinations",
}


def render(request: Request, form: str) -> Output:
    """The export's files. Nothing is written."""
    if form not in FORMATS:
        raise InputError(f"Unknown format '{form}'. {suggest(form, FORMATS)}")
    for setting, flag in _FLAGS.items():
        if getattr(request, setting) and setting not in FORMATS[form].takes:
            others = ", ".join(name for name, other in FORMATS.items() if setting in other.takes)
            raise InputError(f"The format {form} takes no {flag}. That is for: {others}.")
    output: Output = import_module(f".{FORMATS[form].module}", __name__).render(request)
    return output._replace(kind=form)
