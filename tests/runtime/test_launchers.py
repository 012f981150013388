"""What launchers hand to CUDA's driver. Its types are real, and its functions are not."""

import ctypes
from dataclasses import replace

import pytest

from workbench.runtime import DeviceError
from workbench.runtime.backends.protocols import Addressed, Call, Compiled, Variable
from workbench.runtime.backends.streams.program import Program
from workbench.runtime.errors import Location
from workbench.runtime.tensor_maps import TensorMap

launchers = pytest.importorskip("workbench.runtime.backends.cuda.launchers")
streams = pytest.importorskip("workbench.runtime.backends.cuda.stream")
cu, OK = launchers.cu, launchers.SUCCESS
MAP = TensorMap("A", (3, 5, 32), (160, 32, 1), (2, 4, 16), 32, Location("k.cu", 1), 2)
FIELDS = ("launch", "load", "function", "variable", "copy")
STREAM = cu.CUstream(7)


class Driver:
    """A card of 10 units with room for 2 blocks each, or for 4 clusters."""

    def __init__(self):
        self.encoded, self.launched, self.allowed, self.modules = [], [], [], 0

    def __getattr__(self, name):
        return getattr(cu, name)

    def cuTensorMapEncodeTiled(self, element, rank, address, shape, strides, box, steps, *modes):
        numbers = [[int(n) for n in each] for each in (shape, strides, box, steps)]
        self.encoded.append((element.name[-6:], rank, *numbers, modes[1].name[-3:]))
        ctypes.c_uint64.from_address((made := cu.CUtensorMap()).getPtr()).value = address
        return OK, made

    def cuLaunchKernelEx(self, config, function, table, extra):
        first_words = [p[0] for p in (ctypes.POINTER(ctypes.c_uint64) * 2).from_address(table)]
        self.launched.append((int(config.hStream), *first_words))
        self.config = config
        return (OK,)

    def cuLaunchKernel(self, function, *more):
        stream, table, _ = more[-3:]
        struct = (ctypes.POINTER(ctypes.c_uint64) * 1).from_address(table)[0]
        self.launched.append((int(stream), function, struct[0], struct[1]))
        return (OK,)

    def cuModuleLoadData(self, binary):
        self.modules += 1
        return OK, self.modules

    def cuModuleGetFunction(self, module, symbol):
        return OK, module

    def cuModuleGetGlobal(self, module, symbol):
        return OK, 1000 * module, 36

    def cuMemcpyDtoDAsync(self, target, source, nbytes, stream):
        self.launched.append((int(stream), target, source, nbytes))
        return (OK,)

    def cuFuncSetAttribute(self, function, attribute, value):
        self.allowed.append(attribute.name.removeprefix("CU_FUNC_ATTRIBUTE_"))
        return (OK,)

    def cuCtxGetDevice(self):
        return OK, 0

    def cuDeviceGetAttribute(self, attribute, device):
        return OK, 10

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, function, threads, shared):
        return OK, 2

    def cuOccupancyMaxActiveClusters(self, function, config):
        return OK, 4


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(launchers, "cu", stand_in := Driver())
    names = {field: getattr(streams.CUDA, field).__name__ for field in FIELDS}
    served = {field: getattr(stand_in, name) for field, name in names.items()}
    monkeypatch.setattr(streams, "CUDA", replace(streams.CUDA, **served))
    return stand_in


def launcher(blocks, first="A", **settings):
    call = Call("k", (32 * blocks,), (32,), (first, "y"), 512, **settings)
    return streams.CUDA.launcher_for(None, call)


def test_a_plain_call_gets_the_plain_launcher():
    assert type(launcher(4)) is launchers.Launcher


def test_a_map_is_encoded_from_its_last_axis_and_again_only_for_a_new_address(driver):
    launch = launcher(4, MAP)
    for address in (256, 256, 512):
        assert launch({"A": address, "y": address + 16}, STREAM) == (OK,)
    assert driver.launched == [(7, 256, 272), (7, 256, 272), (7, 512, 528)]
    assert driver.encoded == [("UINT16", 3, [32, 5, 3], [64, 320], [16, 4, 2], [1] * 3, "32B")] * 2


def test_a_struct_gets_each_calls_addresses_and_each_stream_its_own_constants(driver):
    variables = (Variable("w", None, ("k",)),)
    program = Program(
        streams.CUDA, Compiled(None, b"", {}, {}, "", {"local_bytes": 0}, "", {"k": "k"}, variables)
    )
    struct = Addressed(b"\5" + bytes(15), ((8, "y"),))
    call = Call("k", (32,), (32,), (struct,), variables=(("w", "w", 12),))
    for stream, y in ((7, 256), (9, 512), (7, 768)):
        launch = program.prepare(call, cu.CUstream(stream))
        assert launch({"y": y, "w": y + 1}, cu.CUstream(stream)) == (OK,)
    assert driver.launched[::2] == [(7, 2000, 257, 12), (9, 3000, 513, 12), (7, 2000, 769, 12)]
    assert driver.launched[1::2] == [(7, 2, 5, 256), (9, 3, 5, 512), (7, 2, 5, 768)]
    assert program.modules == [1, 2, 3]


def test_clusters_and_cooperation_are_attributes_of_one_launch(driver):
    launcher(32, cluster=(16,), cooperative=True)({"A": 256, "y": 512}, STREAM)
    config = driver.config
    assert (config.gridDimX, config.blockDimX, config.sharedMemBytes) == (32, 32, 512)
    sides, together = config.attrs[0].value.clusterDim, config.attrs[1].value.cooperative
    assert (config.numAttrs, sides.x, sides.y, sides.z, together) == (2, 16, 1, 1, 1)
    assert driver.allowed == ["NON_PORTABLE_CLUSTER_SIZE_ALLOWED"]


@pytest.mark.parametrize(("cluster", "room"), [((), 20), ((2,), 8)])
def test_a_cooperative_grid_is_held_against_the_cards_room(driver, cluster, room):
    launcher(room, cluster=cluster, cooperative=True)
    with pytest.raises(DeviceError, match=f"the GPU has room for {room}\\."):
        launcher(room + 2, cluster=cluster, cooperative=True)
