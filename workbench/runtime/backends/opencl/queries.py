"""What only some drivers tell about a device. Each answer is None where it can't be had."""

import ctypes
import struct
from typing import Any

import pyopencl as cl

#: The queries that pyopencl can't make, with the layout of their answers. It has an attribute for
#: the first, which always fails.
_BEYOND_PYOPENCL = {
    "max_work_group_size_amd": (0x4031, "N"),
    "pci_bus_info_khr": (0x410F, "4I"),
    "id_intel": (0x4251, "I"),
}


def ask_the_driver(device: Any, query: int, layout: str) -> Any:
    """The number, or the numbers, that clGetDeviceInfo gives. `layout` is as for `struct`."""
    if type(device) is not cl._cl.Device:  # anything else has no handle to pass
        return None
    get_info = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo  # of the loader that pyopencl uses
    answer = ctypes.create_string_buffer(struct.calcsize(layout))
    handle, size = ctypes.c_void_p(device.int_ptr), ctypes.c_size_t(len(answer))
    if get_info(handle, query, size, answer, None):
        return None
    numbers = struct.unpack(layout, answer.raw)
    return numbers if len(numbers) > 1 else numbers[0]


def optional(device: Any, attribute: str) -> Any:
    """An extension's query, by the name that pyopencl has or would have for it."""
    try:
        return getattr(device, attribute)
    except (cl.Error, AttributeError):
        query = _BEYOND_PYOPENCL.get(attribute)
        return ask_the_driver(device, *query) if query else None
