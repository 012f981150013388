"""A C header that calls `CLBlastOverrideParameters` with the settings for the device at hand."""

from collections.abc import Sequence
from itertools import groupby

from ...runtime.devices import Device, table_name
from ..quoting import c_comment, c_string
from .families import PRECISIONS
from .settings import Setting

_TEXT = """\
/* Tuned parameters for CLBlast, exported by kernel-workbench. For C and C++.

   Call the function once for each device, before its first routine. It returns how many
   configurations it applied, 0 for a device that has none, or CLBlast's negative status. */
#ifndef @GUARD@
#define @GUARD@

#include <clblast_c.h>
#include <stdio.h>
#include <string.h>

static inline int @STEM@_clblast_override(cl_device_id device) {
    static const char *const vendors[][2] = {
        {"NVIDIA", "NVIDIA"}, {"AMD", "AMD"}, {"Advanced Micro", "AMD"}, {"Intel", "Intel"},
        {"QUALCOMM", "Qualcomm"}};
    char text[1024] = "", maker[1024] = "", architecture[32] = "";
    char *name = text, *end;
    const char *vendor = maker;
    cl_device_type type = 0;
    cl_uint major = 0, minor = 0;
    size_t i;
    int applied = 0;
    int status = clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL);
    if (status != CL_SUCCESS) return status;

    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof maker, maker, NULL);
    for (i = 0; i < sizeof vendors / sizeof *vendors; i++)
        if (strstr(maker, vendors[i][0])) vendor = vendors[i][1];
    if (!strcmp(vendor, "NVIDIA")) { /* CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, and MINOR */
        clGetDeviceInfo(device, 0x4000, sizeof major, &major, NULL);
        clGetDeviceInfo(device, 0x4001, sizeof minor, &minor, NULL);
        snprintf(architecture, sizeof architecture, "SM%u.%u", major, minor);
    } else if (!strncmp(text, "gfx", 3)) { /* the GPU's name is CL_DEVICE_BOARD_NAME_AMD */
        sscanf(text, "%31[^:]", architecture);
        clGetDeviceInfo(device, 0x4038, sizeof text, text, NULL);
    }
    /* The name as CLBlast's tables have it. */
    name += strspn(name, " ");
    if (!strncmp(name, "pthread-", 8)) name += 8;
    if (strlen(name) > 50) name[50] = 0;
    for (end = name + strlen(name); end > name && end[-1] == ' ';) *--end = 0;
@CALLS@
    return applied;
}

#endif
"""


def _breadth(device: Device) -> tuple[bool, ...]:
    return not device.name, not device.architecture, not device.vendor, not device.type


def _test(device: Device) -> str:
    words = {"name": table_name(device.name), "architecture": device.architecture}
    words["vendor"] = "" if device.name else device.vendor
    tests = [f"!strcmp({field}, {c_string(word)})" for field, word in words.items() if word]
    if device.type and not device.name:
        tests.append(f"(type & CL_DEVICE_TYPE_{device.type})")
    return " && ".join(tests) or "1"


def _branch(setting: Setting) -> str:
    kernel, values = setting.family.name, setting.parameters
    return f"""if ({_test(setting.device)}) {{
        {c_comment(f"{setting}: {setting.origin}")}
        const char *names[] = {{{", ".join(map(c_string, values))}}};
        const size_t values[] = {{{", ".join(map(str, values.values()))}}};
        status = CLBlastOverrideParameters(device, "{kernel}",
                                           CLBlastPrecision{PRECISIONS[setting.precision]}, \
{len(values)}, names, values);
        if (status != CLBlastSuccess) return status;
        applied++;
    }}"""


def by_preference(settings: Sequence[Setting]) -> list[list[Setting]]:
    """For each kernel and precision, a device's own setting first and the most general last."""
    groups = groupby(sorted(settings, key=Setting.place), key=lambda setting: setting.place()[:2])
    return [
        sorted(group, key=lambda s: (not s.device.name, not s.measured, _breadth(s.device)))
        for _, group in groups
    ]


def override_header(stem: str, settings: Sequence[Setting]) -> bytes:
    calls = "".join(f"\n    {' else '.join(map(_branch, g))}\n" for g in by_preference(settings))
    frame = _TEXT.replace("@STEM@", stem).replace("@GUARD@", f"{stem.upper()}_CLBLAST_H")
    return frame.replace("@CALLS@", calls).encode()
