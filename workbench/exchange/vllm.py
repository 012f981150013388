"""Triton winners as the files from which vLLM's fused MoE takes its configurations."""

import json
import re
from collections.abc import Mapping

from ..runtime.errors import InputError
from ..runtime.expressions import expression
from ..runtime.languages.protocols import PROGRAMS
from ..runtime.plan import Scope
from ..runtime.values import Values
from .records import Record, kernel_names, records, values_of
from .request import Output, Request

#: What vLLM calls each size, and the names that a template may have for it, in lower case.
_SIZES = {
    "E": ("e", "experts", "num_experts"),
    "N": ("n", "intermediate", "intermediate_size"),
    "M": ("m", "tokens", "num_tokens"),
}
_NEEDED = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M")
_OPTIONAL = ("num_warps", "num_stages", "waves_per_eu", "matrix_instr_nonkdim", "kpack", "SPLIT_K")
#: The `dtype` in a file's name, by the kernel's switch for it.
_QUANTISED = ("fp8_w8a8", "int8_w8a8", "int8_w8a16", "int4_w4a16")


def _value(scope: Scope, name: str) -> object:
    """As the first launch has it."""
    launch = next(scope.active("launch"))
    text = launch.settings.get(name)
    return scope.find(name) if text is None else scope.value(launch, text)


def _size(record: Record, scope: Scope, key: str, settings: Mapping[str, str]) -> int:
    named = (name for name in (key, *record.sizes) if name.lower() in _SIZES[key])
    if not (text := settings.get(key) or next((n for n in named if n in record.sizes), "")):
        raise InputError(
            f"{record.name} has no size {key}. Say which it is, as in --set {key}=EXPRESSION. "
            "E and N are the first and the last size of w2, and M counts the tokens."
        )
    if type(value := expression(text)(scope)) is not int:
        raise InputError(f"{key}={text} gives {value!r}, and no whole number.")
    return value


def _file_name(record: Record, scope: Scope, settings: Mapping[str, str]) -> str:
    device = re.sub(r"[\s/]+", "_", record.device.name)
    first = next(iter(scope.named("in").values()), None)
    stated = ["float32"] * bool(first and first.settings.get("type") == "float32")
    kinds = [*(kind for kind in _QUANTISED if _value(scope, f"use_{kind}")), *stated, ""]
    block = [_value(scope, name) for name in ("group_n", "group_k")]
    shape = settings.get("block_shape", ",".join(map(str, block)) * all(block))
    parts = {
        "E": _size(record, scope, "E", settings),
        "N": _size(record, scope, "N", settings),
        "device_name": settings.get(
            "device_name", "NVIDIA_H200" if "H200" in device.split("_") else device
        ),
        "dtype": settings.get("dtype", kinds[0]),
        "block_shape": shape and f"[{','.join(re.findall('[0-9]+', shape))}]",
    }
    name = ",".join(f"{key}={value}" for key, value in parts.items() if value != "")
    if re.search(r"[/\\]", name):
        raise InputError(f"'{name}' can't be a file's name.")
    return f"{name}.json"


def _config(record: Record, scope: Scope) -> Values:
    found = {name: _value(scope, name) for name in (*_NEEDED, *_OPTIONAL)}
    if lacking := [name for name in _NEEDED if found[name] is None]:
        raise InputError(f"{record.name} has no {', '.join(lacking)}, which vLLM's file must give.")
    return {name: value for name, value in found.items() if isinstance(value, int)}


def render(request: Request) -> Output:
    settings = request.settings(*_SIZES, "dtype", "block_shape", "device_name")
    if len(kernel_names(request)) > 1:
        raise InputError("vLLM's files are for one kernel. Name it.")
    files: dict[str, dict[int, Values]] = {}
    unsaid: set[str] = set()
    problems: dict[tuple[str, int], object] = {}
    for record in sorted(records(request), key=lambda record: record.time_ms or 0):
        if not (record.plan and PROGRAMS in record.plan.language.features):
            raise InputError(f"{record.name} is not Triton, so vLLM can't use its winners.")
        scope = values_of(record)
        config, tokens = _config(record, scope), _size(record, scope, "M", settings)
        name = _file_name(record, scope, settings)
        # Inputs may follow BLOCK_SIZE_M only if that is an option. Then the fastest one counts.
        problem = record.sizes, {k: v for k, v in record.options.items() if k not in config}
        is_other = problems.setdefault((name, tokens), problem) != problem
        if files.setdefault(name, {}).setdefault(tokens, config) != config and is_other:
            raise InputError(
                f"Several winners are for {tokens} tokens in {name}. Choose one with --at."
            )
        unsaid |= record.config.keys() - config.keys()
    content = {
        name: f"{json.dumps(dict(sorted(configs.items())), indent=4)}\n".encode()
        for name, configs in files.items()
    }
    notes = [f"vLLM's files have no place for {', '.join(sorted(unsaid))}."] * bool(unsaid)
    notes.append("vLLM reads them if VLLM_TUNED_CONFIG_FOLDER names this folder.")
    return Output(f"{request.stem}_vllm", content, tuple(notes))
