"""GPUs that OpenCL would reach, if their driver were installed and registered."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...devices import Device
from ..protocols import Diagnosis

#: By PCI vendor number: the name, a file that its kernel driver creates, and the two remedies.
_GPUS = {
    "0x10de": (
        "NVIDIA",
        "/dev/nvidiactl",
        "Install NVIDIA's driver; in a container, pass --gpus all.",
        "Register its ICD: `mkdir -p /etc/OpenCL/vendors && "
        "echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd`.",
    ),
    "0x1002": (
        "AMD",
        "/dev/kfd",
        "Install the amdgpu driver; in a container, pass --device /dev/kfd --device /dev/dri.",
        "Install ROCm's OpenCL ICD (rocm-opencl-runtime), and join the render group.",
    ),
    "0x8086": (
        "Intel",
        "/dev/dri",
        "Load the i915 or xe driver; in a container, pass --device /dev/dri.",
        "Install its ICD: `apt install intel-opencl-icd`.",
    ),
}


def unreachable_gpus(devices: Sequence[Device], root: Path = Path("/")) -> Iterator[Diagnosis]:
    """Cards that the machine has and no driver lists."""
    cards = {
        (slot / "vendor").read_text().strip()
        for slot in root.glob("sys/bus/pci/devices/*")
        if (slot / "class").read_text().startswith(("0x03", "0x12"))  # displays and accelerators
    }
    working = {device.vendor for device in devices if device.type != "CPU"}
    level = "note" if working else "problem"
    for number in sorted(cards & _GPUS.keys()):
        vendor, node, get_driver, get_icd = _GPUS[number]
        if vendor in working:
            continue
        if (root / node.lstrip("/")).exists():
            yield Diagnosis(
                level, f"An {vendor} GPU has its driver, but OpenCL doesn't list it.", get_icd
            )
        else:
            yield Diagnosis(
                level, f"An {vendor} GPU is present, but its driver is not.", get_driver
            )
