"""One C and C++ header with the lookup, the sources and the launches.

The part that never varies is in `c/`, and follows `workbench.runtime` step by step. Each kernel
adds a function that holds its tables, and so does each proof.
"""

import hashlib
import re
from contextlib import closing
from pathlib import Path

from ...runtime.catalogue import Catalogue
from ...runtime.shipped import shipped_names
from ...runtime.values import counted
from ...store.extracts import buffer_types
from ..quoting import c_comment
from ..records import kernel_names, nothing_found, records
from ..request import Output, Request, identifier
from . import cuda
from .declarations import function
from .kernels import KernelTables

_FOLDER = Path(__file__).parent / "c"
#: Each uses only those before it.
_CORE = (
    *("api", "memory", "integers", "values", "arithmetic", "spelling", "tables", "expressions"),
    *("plan", "nearness", "suitability", "search", "lookup", "binding", "arguments", "proof"),
)
#: By driver, the test of whether the program has included the vendor's headers.
_INCLUDED = {
    "opencl": "defined(CL_VERSION_1_2)",
    "cuda": "defined(__cuda_cuda_h__) && defined(__NVRTC_H__)",
}
_OTHER_VERSION = "Two versions of kernel-workbench exported these headers. Export both again."


def _text(name: str) -> str:
    return (_FOLDER / f"{name}.h").read_text("utf-8")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _once(guard: str, text: str, clash: str) -> str:
    """Another header may bring the same text again, but no other under this name."""
    mark = f"0x{_digest(text)}"
    return (
        f"#ifndef {guard}\n#define {guard} {mark}\n\n{text}\n"
        f'#elif {guard} != {mark}\n#error "{clash}"\n#endif\n'
    )


def _function_name(name: str) -> str:
    """Names that differ give functions that differ, in whichever headers they stand."""
    plain = re.fullmatch(r"\w+", name, re.ASCII)
    return f"wb_kernel_{name if plain else f'{identifier(name)}_{_digest(name)}'}"


def _runtime(backends: set[str]) -> list[str]:
    parts = [_once("WBI_RUNTIME", "\n".join(map(_text, _CORE)), _OTHER_VERSION)]
    for backend, included in _INCLUDED.items():
        if backend in backends:
            first = cuda.support() if backend == "cuda" else _text("opencl_device")
            text = _once(f"WBI_{backend.upper()}", f"{first}\n{_text(backend)}", _OTHER_VERSION)
            parts.append(f"#if {included}\n{text}#endif\n")
    return parts


def render(request: Request) -> Output:
    request.settings()
    with closing(Catalogue(request.store.path)) as catalogue, catalogue.snapshot():
        kernels = {name: KernelTables(request, catalogue, name) for name in kernel_names(request)}
    if not any(tables.count or name in shipped_names() for name, tables in kernels.items()):
        raise nothing_found(request, records(Request(request.store, request.name), required=False))
    contents = "".join(
        f"{c_comment(f'{_function_name(name)}(): {name}; winners: {tables.count}')}\n"
        for name, tables in kernels.items()
    )
    parts = [_text("preface") + contents]
    parts += _runtime({backend for tables in kernels.values() for backend in tables.backends})
    proofs = {name: text for k in kernels.values() for name, text in k.checks.proofs.items()}
    parts += (_once(f"WBI_HAS_{name}", proofs[name], _OTHER_VERSION) for name in sorted(proofs))
    notes = []
    for name, tables in kernels.items():
        called = _function_name(name)
        text = function(f"const wb_kernel *{called}", tables.c, tables.address)
        clash = f"Another header has other winners for {called}. Include one to a source file."
        parts.append(_once(f"WBI_HAS_{called}", text, clash))
        if tables.imported:
            imported = counted(tables.imported, "imported winner")
            notes.append(f"The header holds {imported} of {name}, not checked here.")
        if tables.structs or any(t.startswith("void") for t in buffer_types(request.store, {name})):
            notes.append(
                f"{name} takes a struct, which the header can look up and bind, but not launch. "
                "Pass its fields apart, launch it with code of your own, or export a bundle."
            )
        if not tables.count:
            notes.append(f"{name} has no winners in this header, so it gives only defaults.")
    return Output(f"{request.stem}.h", "\n".join(parts).encode(errors="replace"), tuple(notes))
