import pytest

from workbench.runtime import DeviceError, InputError
from workbench.runtime.devices import TYPES, Device, choose, described_device
from workbench.runtime.discovery import present_devices

DEVICES = [
    Device("Arc A770", type="GPU"),
    Device("GeForce RTX 4090", type="GPU"),
    Device("pthread", type="CPU"),
]


@pytest.mark.parametrize(
    ("wanted", "index"), [(None, 0), (0, 0), ("2", 2), ("rtx", 1), ("4090", 1), ("cpu", 2)]
)
def test_a_device_is_chosen_by_index_name_or_type(wanted, index):
    assert choose(DEVICES, wanted) is DEVICES[index]


@pytest.mark.parametrize("wanted", [4, "radeon"])
def test_a_wrong_choice_lists_the_devices(wanted):
    with pytest.raises(InputError, match="1: GeForce RTX 4090"):
        choose(DEVICES, wanted)


def test_without_a_device_the_way_out_is_named():
    with pytest.raises(DeviceError, match="workbench doctor"):
        choose([], None)


def test_an_absent_device_is_described():
    device = described_device("vendor=Advanced Micro Devices,type=gpu")
    assert device == Device(vendor="AMD", type="GPU")
    with pytest.raises(InputError, match="Did you mean 'vendor'"):
        described_device("vender=ARM")
    with pytest.raises(InputError, match="Did you mean 'opencl'"):
        described_device("vendor=NVIDIA,backend=opencll")


def test_devices_are_listed_once_and_gpus_first():
    found = present_devices()
    assert len(set(found)) == len(found) > 0
    assert not any("clgrind" in device.name for device in found)
    assert list(found) == sorted(found, key=lambda device: TYPES.index(device.type))
