"""Making an old PoCL, such as the one that pip brings, build rightly on a newer processor.

PoCL picks its library of built-in functions by the processor's features, but compiles for the
processor's name. Where the two differ, kernels that convert halves are miscompiled. Where its LLVM
knows no name, as for Zen 5, nothing compiles at all. Later releases compile for the library's own
target. These have no setting for that, so the name is replaced where the device keeps it.
"""

import ctypes
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

#: PoCL's cache doesn't see the new name. This option keeps out what it built under the old one.
CACHE_OPTION = "-DWB_POCL"
#: The target of the library that PoCL picks, by the feature that it looks for.
_TARGETS = {"avx512f": b"skylake-avx512", "avx2": b"haswell"}
#: The name is the 81st word of PoCL 3.0's device, which has several hundred.
_SEARCHED_WORDS = 128


def is_pocl(device: Any) -> bool:
    return bool(device.platform.name == "Portable Computing Language")


def name_the_processor(device: Any) -> None:
    """Nothing happens to the device of another driver, or of a later PoCL."""
    named = re.search(r"(?i)pocl hstr: \w+-x86_64-\w+-linux-gnu-(\S+)", device.version)
    if not named or not re.search(r"(?i)pocl (1\.|3\.0).*DISTRO", device.platform.version):
        return
    features, old = Path("/proc/cpuinfo").read_text().split(), named[1].encode() + b"\0"
    new = next((target for feature, target in _TARGETS.items() if feature in features), old)
    duplicate = ctypes.CDLL(None).strdup  # for a copy that lasts as long as the device
    duplicate.restype = ctypes.c_size_t
    words = (ctypes.c_size_t * _SEARCHED_WORDS).from_address(device.int_ptr)
    # Most words are no addresses. Read through this file, they raise instead of crashing.
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        for index, word in enumerate(words):
            with suppress(OSError, OverflowError):
                if os.pread(memory.fileno(), len(old), word) == old:
                    words[index] = duplicate(new)
