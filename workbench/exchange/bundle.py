"""An installable Python package: winners, their sources, and its own copy of the runtime."""

import json
import keyword
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib import metadata

from .. import __version__
from ..runtime.devices import Device
from ..runtime.errors import InputError, NotFoundError
from ..runtime.plan import Plan, Point
from ..runtime.registry import OWN_DRIVERS, OWN_LANGUAGES
from ..runtime.shipped import FOLDER, BuiltIn
from ..store.extracts import buffer_types
from .records import Record, asks_for, bases, kernel_names, records, remarks, rule_records
from .request import Output, Request
from .sqlite_file import database

_PACKAGE = FOLDER.parent.parent
#: By extra. A test holds these to the workbench's own requirements.
REQUIREMENTS = {
    "": ["numpy>=2,<3"],
    "opencl": ["pyopencl>=2026.1,<2027"],
    "cuda": [
        "cuda-bindings>=13,<14",
        "cuda-core>=1.2,<2",
        "cuda-toolkit[cccl,crt,cudart,nvrtc]>=13.0,<14",
        "pyelftools>=0.31,<1",
    ],
    "hip": ["msgpack>=1,<2", "pyelftools>=0.31,<1", "rocm-bindings-hip>=10,<11"],
    "dtypes": ["ml_dtypes>=0.5,<1"],
    "torch": ["torch>=2.8,<3"],
    "pocl": [
        "pocl-binary-distribution>=3,<4; sys_platform == 'linux' and platform_machine == 'x86_64'"
    ],
}
_IMPORTED = ("numpy", "pyopencl", "cuda", "rocm", "torch")
_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d]+(\.[a-z\d]+)*)?")

_PROJECT = """\
[build-system]
requires = ["flit_core>=3.11,<5"]
build-backend = "flit_core.buildapi"

[project]
name = "{package}"
version = "{version}"
description = "Tuned GPU kernels, exported from kernel-workbench {release}"
requires-python = ">=3.11"
dependencies = {dependencies}

[project.optional-dependencies]
{extras}
"""
_INIT = '''\
"""Tuned GPU kernels, exported from kernel-workbench {release}.

    import {package}

    run = {package}.kernel(NAME)  # call it with arrays, by name
    run.warm()  # build its winners now, and not at their first calls
    op = {package}.torch_op(NAME)  # the same as a torch operator
    {package}.lookup(NAME, **sizes)  # the configuration, and where it came from

The winners and their sources are in db.sqlite, and those of built-ins in runtime/built_in. To
change one, tune it with the workbench and export this package again.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .runtime import Database, Selection

if TYPE_CHECKING:
    from .runtime.kernel import Kernel
    from .runtime.operators.operator import Operator

__all__ = ["KERNELS", "database", "kernel", "lookup", "torch_op"]

KERNELS = {names}


@cache
def database() -> Database:
    """The winners, opened on first use."""
    return Database(Path(__file__).with_name("db.sqlite"))


def kernel(name: str, queue: object = None, /, **options: object) -> "Kernel":
    """A callable that runs `name`'s winners on a queue, a stream, a device or the best one here."""
    return database().kernel(name, queue, **options)


def torch_op(
    name: str, queue: object = None, /, *, backward: str | None = None, **options: object
) -> "Operator":
    """`name` as a registered torch operator. `backward` names the kernel for its gradients."""
    return database().torch_op(name, queue, backward=backward, **options)


def lookup(name: str, device: object = None, /, **at: object) -> Selection:
    """The best configuration of `name` for a device at these sizes and options."""
    return database().lookup(name, device, **at)
'''


def _package_name(request: Request, given: str | None) -> str:
    if given is None:
        return f"{request.stem.lower()}_kernels" if request.name else "tuned_kernels"
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z\d])?", given, re.ASCII) or keyword.iskeyword(given):
        raise InputError(f"package={given} is no name for a package. Use one like my_kernels.")
    if given.lower() in {*sys.stdlib_module_names, "workbench", *_IMPORTED}:
        raise InputError(f"package={given} would hide the module of that name. Choose another.")
    return given


def _runtime(plans: Sequence[tuple[str, Plan]]) -> Iterator[tuple[str, bytes]]:
    """With the drivers that these run on. Its imports are relative, so it works in any package."""
    for name, plan in plans:
        if plan.backend not in OWN_LANGUAGES:
            raise InputError(
                f"{name} is {plan.language.title}, which another package adds and a bundle can't "
                "hold. Export it as sqlite, and install that package where it is to run."
            )
    unused = {*OWN_DRIVERS} - {backend for _, plan in plans for backend in plan.backends}
    for path in sorted(FOLDER.parent.rglob("*")):
        if path.suffix in (".py", ".h") and unused.isdisjoint(path.relative_to(_PACKAGE).parts):
            yield path.relative_to(_PACKAGE).as_posix(), path.read_bytes()
    with suppress(metadata.PackageNotFoundError):
        if licence := metadata.distribution("kernel-workbench").read_text("licenses/LICENSE"):
            yield "runtime/LICENSE", licence.encode()


def _base(request: Request, base: BuiltIn) -> bytes:
    """A built-in's file, with only the shipped winners that were asked for."""
    data = json.loads(base.path.read_text("utf-8"))
    kept = [
        winner
        for winner in data["winners"]
        if request.shipped
        and asks_for(
            request,
            Device(**data["devices"][winner["device"]]),
            Point(winner["options"], winner["sizes"]),
        )
    ]
    if kept == data["winners"]:
        return base.path.read_bytes()
    return f"{json.dumps(data | {'winners': kept})}\n".encode()


def _needs(request: Request, winners: Sequence[Record]) -> set[str]:
    """The drivers that the user tuned on or chose. A built-in runs on OpenCL untuned."""
    chosen = [winner for winner in winners if request.device or not winner.shipped]
    needs = {winner.device.backend for winner in chosen} or {"opencl"}
    types = buffer_types(request.store, {winner.name for winner in chosen})
    return needs | {"dtypes" for name in types if name.startswith(("bfloat", "float8"))}


def render(request: Request) -> Output:
    settings = request.settings("package", "version")
    package = _package_name(request, settings.get("package"))
    if "version" in settings and not _VERSION.fullmatch(settings["version"]):
        raise InputError(f"version={settings['version']} is no version. Use one like 1.2.0.")
    built_ins = {
        name: base for name in kernel_names(request) for base in bases(request, name).values()
    }
    request = replace(request, shipped=request.shipped is not False)
    found = records(request, required=not built_ins)
    winners = [winner for winner in found if winner.plan]
    if not (names := sorted({winner.name for winner in winners} | built_ins.keys())):
        raise NotFoundError(
            "These winners were imported without a source, so a bundle would have nothing to run. "
            "The formats sqlite and json hold them."
        )
    own = [winner for winner in winners if not winner.shipped]
    rules = [rule for rule in rule_records(request) if rule.name in names]

    plans = [(name, base.plan) for name, base in built_ins.items()]
    plans += [(winner.name, winner.plan) for winner in winners if winner.plan]
    files = {
        "__init__.py": _INIT.format(
            package=package, release=__version__, names=ascii(tuple(names))
        ).encode(),
        "py.typed": b"",
        "db.sqlite": database(request, own, rules),
        **dict(_runtime(plans)),
        **{f"runtime/built_in/{name}.json": _base(request, b) for name, b in built_ins.items()},
    }
    for name, base in built_ins.items():
        files[f"runtime/built_in/proofs/{name}.jsonl"] = base.proofs_path.read_bytes()
    needs = _needs(request, winners)
    if "mx_flatmm" in built_ins:  # whose operands can't be made without it
        files["matrix/__init__.py"] = b""
        files["matrix/microscaling.py"] = (_PACKAGE / "matrix" / "microscaling.py").read_bytes()
        needs.add("dtypes")
    content = sha256(b"".join(files[name] for name in sorted(files))).hexdigest()
    project = _PROJECT.format(
        package=package,
        version=settings.get("version", f"0+h{content[:12]}"),
        release=__version__,
        dependencies=json.dumps([r for extra in ("", *sorted(needs)) for r in REQUIREMENTS[extra]]),
        extras="\n".join(f"{e} = {json.dumps(items)}" for e, items in REQUIREMENTS.items() if e),
    )
    notes = remarks(request, winners, rules=True)
    if bare := sorted({winner.name for winner in found if not winner.plan}):
        notes += (f"Imported entries without a source were left out: {', '.join(bare)}.",)
    tree = {f"{package}/{name}": data for name, data in files.items()}
    return Output(package, tree | {"pyproject.toml": project.encode()}, notes)
