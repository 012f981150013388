"""Cards and drivers that NVRTC can't serve, through a stand-in for NVIDIA's driver."""

import ctypes
from types import SimpleNamespace

import pytest

from workbench.cli import doctor
from workbench.runtime import DeviceError, InputError, registry
from workbench.runtime import discovery as backend
from workbench.runtime.devices import Device

discovery = pytest.importorskip("workbench.runtime.backends.cuda.discovery")


@pytest.fixture
def machine(monkeypatch):
    """Cards of these compute capabilities, which OpenCL lists too, and a driver for that CUDA."""

    def install(*capabilities, cuda=13000):
        def attribute(which, card):
            major, minor = divmod(capabilities[card], 10)
            known = {"COMPUTE_CAPABILITY_MAJOR": major, "COMPUTE_CAPABILITY_MINOR": minor}
            known |= {"PCI_DEVICE_ID": 0x1B + card}
            return ok, known.get(which.name.removeprefix("CU_DEVICE_ATTRIBUTE_"), 0)

        ok = discovery.SUCCESS
        driver = SimpleNamespace(
            CUdevice_attribute=discovery.cu.CUdevice_attribute,
            cuInit=lambda flags: (ok,),
            cuDriverGetVersion=lambda: (ok, cuda),
            cuDeviceGetCount=lambda: (ok, len(capabilities)),
            cuDeviceGet=lambda card: (ok, card),
            cuDeviceGetName=lambda room, card: (ok, b"Card %d\0" % capabilities[card]),
            cuDeviceTotalMem=lambda card: (ok, 1 << 34),
            cuDeviceGetAttribute=attribute,
        )
        opencl = [
            Device(f"Card {c}", "NVIDIA", "", "GPU", "opencl", address=f"0000:00:{0x1B + n:x}.0")
            for n, c in enumerate(capabilities)
        ]
        discovery.toolchain()  # loaded before the next lines
        load = ctypes.CDLL
        monkeypatch.setattr(ctypes, "CDLL", lambda n, *a: n == "libcuda.so.1" or load(n, *a))
        monkeypatch.setattr(discovery, "cu", driver)
        monkeypatch.setattr("workbench.runtime.backends.opencl.driver.devices", lambda: opencl)
        forget()

    def forget():
        discovery.devices.cache_clear()
        backend._devices_of.cache_clear()

    yield install
    forget()


@pytest.mark.parametrize(
    ("capability", "cuda", "reason"),
    [(70, 13000, r"SM7\.0.* SM7\.5 and later"), (990, 13000, "Upgrade"), (90, 12080, "driver 580")],
)
def test_what_nvrtc_cannot_serve_is_left_to_opencl(machine, monkeypatch, capability, cuda, reason):
    machine(capability, cuda=cuda)
    assert [device.backend for device in backend.present_devices()] == ["opencl"]
    assert backend.find_device().backend == "opencl"
    for wanted, backends in [(None, ["cuda"]), ("cuda", None), (0, ["cuda"])]:
        with pytest.raises((DeviceError, InputError), match=reason):
            backend.find_device(wanted, backends)
    monkeypatch.setattr(doctor, "_try", lambda device: ())
    (note,) = (finding.text for finding in doctor.examine() if "CUDA" in finding.text)
    assert note == registry.driver("cuda").obstacles()[0]


def test_a_card_keeps_its_ordinal_beside_one_that_is_left_out(machine):
    machine(70, 90, 90)
    first, second = discovery.devices()
    assert backend.find_device() == first
    assert [discovery.ordinal_of(card) for card in (first, second)] == [1, 2]
    assert discovery.identify(SimpleNamespace(type="cuda", index=2)) == second
    assert backend.find_device(second, ["opencl"]).address == "0000:00:1d.0"
    with pytest.raises(DeviceError, match="Card 70"):
        discovery.identify(SimpleNamespace(type="cuda", index=0))
