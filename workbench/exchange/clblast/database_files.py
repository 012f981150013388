"""Settings in the two forms of CLBlast's own database: its tuners' JSON, and its headers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..quoting import c_comment, c_string
from .families import PRECISIONS, words_for
from .settings import Setting

_ROW_VALUES = 16
_TYPES = {"GPU": "GPU", "CPU": "CPU", "accelerator": "Accelerator", "default": "All"}


def tuner_files(setting: Setting) -> Iterator[tuple[str, bytes]]:
    """The database script takes a file's fastest result, so none is faster than the setting."""
    family, precision = setting.family, setting.precision
    vendor, kind, architecture, name = words_for(setting.device)
    # The script sets aside files whose scalars differ from its tuner's. They don't affect a time.
    scalar = "2.00+0.50i" if precision > 64 else "2.00"
    stages = [(family.stem, family.kernels[0], family.parameters)]
    if family.name == "Xdot":  # its two kernels have a parameter and a file each
        stages = [
            (f"xdot_{n + 1}", family.kernels[n], family.parameters[n : n + 1]) for n in (0, 1)
        ]
    for stem, kernel, names in stages:
        results: dict[str, dict[str, Any]] = {}
        for parameters, time_ms in setting.timings:
            own = dict(
                sorted({"PRECISION": precision, **{n: parameters[n] for n in names}}.items())
            )
            words = " ".join(f"{key}={value}" for key, value in own.items())
            results.setdefault(words, {"kernel": kernel, "time": time_ms, "parameters": own})
        data = {
            "kernel_family": stem,
            "precision": str(precision),
            "best_kernel": kernel,
            "best_time": f"{setting.timings[0][1]:.6g}",
            "best_parameters": next(iter(results)),
            **{f"arg_{key}": str(size) for key, size in setting.sizes.items()},
            **{f"arg_{key}": scalar for key in family.scalars},
            "clblast_device_type": kind,
            "clblast_device_vendor": vendor,
            "clblast_device_architecture": architecture.replace("default", ""),
            "clblast_device_name": name,
            "device": setting.device.name,
            "device_vendor": vendor,
            "device_type": kind,
            "device_core_clock": "0",
            "device_compute_units": str(setting.device.limits.get("max_compute_units", 0)),
            "device_extra_info": f"kernel-workbench: {setting.origin}",
            "results": list(results.values()),
        }
        yield f"clblast_{stem}_{precision}.json", f"{json.dumps(data, indent=2)}\n".encode()


def _last(word: str) -> tuple[bool, str]:
    return word == "default", word


def _row(name: str, setting: Setting) -> str:
    values = [*setting.parameters.values(), *[0] * _ROW_VALUES][:_ROW_VALUES]
    padded = c_string(name + " " * (50 - len(name.encode())))
    head = "kDeviceNameDefault" if name == "default" else f"Name{{{padded}}}"
    cells = f"{{ {head:58}, Params{{ {', '.join(map(str, values))} }} }},"
    return f"{' ' * 10}{cells}" + (f" {c_comment(setting.origin)}" if setting.origin else "")


def database_header(rows: Sequence[Setting]) -> tuple[str, bytes]:
    """One kernel's table at one precision. Of two rows for a device, the earlier is kept."""
    first = rows[0]
    # CLBlast fails on any device that the table has no row for.
    general = first._replace(
        parameters=first.fallback or first.parameters,
        origin="the source's own values" if first.fallback else "not tuned for other devices",
    )
    table: dict[tuple[str, str], dict[str, dict[str, Setting]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for setting in rows:
        vendor, kind, architecture, name = words_for(setting.device)
        if "default" in (vendor, kind):  # CLBlast knows no vendor without a type, nor the reverse
            if name == "default" and vendor != kind:
                continue
            vendor = kind = "default"
        table[vendor, kind][architecture].setdefault(name, setting)
        if architecture.startswith("gfx") and name != "default":
            # Drivers add features, as in "gfx90a:xnack-". CLBlast then looks here.
            table[vendor, kind]["default"].setdefault(name, setting)
    table["default", "default"]["default"].setdefault("default", general)

    family, word = first.family, PRECISIONS[first.precision]
    names = ", ".join(map(c_string, family.parameters))
    lines = [
        f"// CLBlast's table for {family.name} at PRECISION={first.precision}, "
        "exported by kernel-workbench.",
        *("", "namespace clblast {", "namespace database {", ""),
        f"const DatabaseEntry {family.name}{word} = {{",
        f'  "{family.name}", Precision::k{word}, {{{names}}}, {{',
    ]
    for vendor, kind in sorted(table, key=lambda pair: (_last(pair[0]), pair[1])):
        lines += ["    {", f"      kDeviceType{_TYPES[kind]}, {c_string(vendor)}, {{"]
        for architecture in sorted(architectures := table[vendor, kind], key=_last):
            devices = architectures[architecture]
            lines.append(f"        {{ {c_string(architecture)}, {{")
            lines += [_row(name, devices[name]) for name in sorted(devices, key=_last)]
            lines.append("        } },")
        lines += ["      }", "    },"]
    lines += ["  }", "};", "", "} // namespace database", "} // namespace clblast", ""]
    return f"{family.stem}/{family.stem}_{first.precision}.hpp", "\n".join(lines).encode()
