"""What is made of other vendors' drivers, through stand-ins that answer as those do."""

from types import SimpleNamespace

import pyopencl as cl
import pytest

from workbench.runtime import Database, DeviceError
from workbench.runtime.backends.opencl import discovery, flush
from workbench.runtime.backends.opencl.compiler import compile_for
from workbench.runtime.backends.opencl.queries import ask_the_driver, optional
from workbench.runtime.backends.protocols import Call
from workbench.runtime.devices import choose, table_name
from workbench.runtime.discovery import open_queue
from workbench.runtime.languages.protocols import Build
from workbench.tuning.workers.locks import lock_name

MIB = 1 << 20


class Handle:
    type, extensions, driver_version, host_unified_memory = cl.device_type.GPU, "", "1.0", False
    max_work_group_size, local_mem_size, max_compute_units = 256, 65536, 32
    global_mem_size = max_mem_alloc_size = 16 << 30
    platform, version = SimpleNamespace(version="OpenCL 3.0"), "OpenCL 3.0"

    def __init__(self, name, vendor, **answers):
        vars(self).update(answers, name=name, vendor=vendor)


def amd(chip="gfx942", board="AMD Radeon Graphics", bus=0x11, function=0, **answers):
    topology = SimpleNamespace(type=1, bus=bus, device=0, function=function)
    own = {"board_name_amd": board, "topology_amd": topology, "max_work_group_size_amd": 1024}
    return Handle(f"{chip}:sramecc+:xnack-", "Advanced Micro Devices, Inc.", **own | answers)


def intel(name, **answers):
    return Handle(name, "Intel(R) Corporation", **answers)


def nvidia(slot):
    answers = {"compute_capability_major_nv": 7, "compute_capability_minor_nv": 0}
    answers |= {"warp_size_nv": 32, "pci_bus_id_nv": 0, "pci_slot_id_nv": slot}
    extensions = "cl_nv_device_attribute_query"
    return Handle("Tesla V100", "NVIDIA Corporation", extensions=extensions, **answers)


@pytest.fixture
def listed(monkeypatch):
    """The devices found on platforms of one name and version, each given as its handles."""

    def discover(*platforms):
        found = [SimpleNamespace(name="P", version="1", get_devices=p.copy) for p in platforms]
        monkeypatch.setattr(cl, "get_platforms", lambda: found)
        discovery._found.cache_clear()
        return discovery.devices()

    yield discover
    discovery._found.cache_clear()


def test_platforms_of_one_name_keep_their_own_devices(listed):
    card = intel("Intel(R) Arc(TM) A770 Graphics")
    inbuilt = intel("Intel(R) UHD Graphics 770", host_unified_memory=True)
    found = listed([inbuilt], [card], [inbuilt], [card])
    assert [device.name for device in found] == [card.name, inbuilt.name]
    assert [discovery.handle_of(device) for device in found] == [card, inbuilt]
    assert lock_name(found[0]) != lock_name(found[1])


def test_a_driver_registered_twice_lists_each_of_its_equal_cards_once(listed):
    assert len(listed(*([intel("Arc A770"), intel("Arc A770")] for _ in range(2)))) == 2


def test_a_lock_follows_the_card_and_not_its_place_in_the_list(listed):
    first, second = map(lock_name, listed([amd(bus=0x11), amd(bus=0xC3 - 256)]))
    (alone,) = listed([amd(bus=0xC3 - 256)])
    assert first != second == lock_name(alone)
    assert alone.address == "0000:c3"


def test_the_standard_query_gives_the_domain_too(listed):
    (card,) = listed([amd(extensions="cl_khr_pci_bus_info", pci_bus_info_khr=(3, 2, 0, 1))])
    assert card.address == "0003:02:00.1"


def test_cards_on_one_bus_have_their_own_locks(listed):
    found = listed([nvidia(0x1B), nvidia(0x1C)])
    assert [device.address for device in found] == ["0000:00:1b.0", "0000:00:1c.0"]
    assert [device.name for device in found] == ["Tesla V100"] * 2


def test_cards_that_give_one_address_can_each_be_chosen_and_share_a_lock(listed):
    handles = [amd(bus=2), amd(bus=2)]  # an MI300A's differ only in their domains
    found = listed(handles)
    assert [discovery.handle_of(device) for device in found] == handles
    assert lock_name(found[0]) == lock_name(found[1])


def test_chips_with_one_board_name_keep_their_own_winners(listed, stock):
    chips = listed([amd("gfx942", max_compute_units=304), amd("gfx942", bus=3), amd("gfx1103")])
    for size, chip in zip((16, 32, 64), chips, strict=True):
        stock(size, chip)
    with Database() as database:
        served = [database.lookup("k", chip) for chip in chips]
    assert [(s.config["WG"], s.device_match) for s in served] == [
        (size, "device") for size in (16, 32, 64)
    ]
    assert chips[0].name == "AMD Radeon Graphics (gfx942, 304 CUs)"
    assert choose(chips, "gfx1103") is chips[2]
    assert {table_name(chip.name) for chip in chips} == {"AMD Radeon Graphics"}


def test_a_winner_under_the_bare_board_name_serves_its_architecture(listed, stock):
    own, other = listed([amd("gfx942"), amd("gfx1103", bus=3)])
    stock(64, own._replace(name="AMD Radeon Graphics"))
    with Database() as database:
        assert database.lookup("k", own).device_match == "architecture"
        assert database.lookup("k", other).device_match == "vendor"


def test_only_intels_names_without_a_model_get_the_chip(listed):
    handles = [intel(name, id_intel=0x9A49) for name in ("Intel(R) UHD Graphics", "Arc A770")]
    names = [device.name for device in listed(handles)]
    assert names == ["Intel(R) UHD Graphics (0x9a49, 32 CUs)", "Arc A770"]


def test_amds_group_limit_is_the_hardwares(listed):
    found = listed([amd(), amd(bus=3, max_work_group_size_amd=None)])
    assert [device.limits["max_work_group_size"] for device in found] == [1024, 256]


def test_only_nvidias_cards_have_a_compute_capability(listed):
    found = listed([nvidia(0), amd("gfx1100", wavefront_width_amd=32)])
    limits = [(d.limits["warp_size"], d.limits["compute_capability"]) for d in found]
    assert limits == [(32, 70), (32, 0)]


def test_the_driver_is_asked_what_pyopencl_cannot_ask(cpu):
    handle = discovery.handle_of(cpu)
    query = cl.device_info.MAX_WORK_GROUP_SIZE
    assert ask_the_driver(handle, query, "N") == handle.max_work_group_size
    query = cl.device_info.MAX_WORK_ITEM_SIZES
    assert ask_the_driver(handle, query, "3N") == tuple(handle.max_work_item_sizes)
    assert optional(handle, "max_work_group_size_amd") is None


def test_a_group_beyond_the_kernels_own_limit_names_the_way_out(cpu):
    backend = open_queue(cpu)
    build = Build("__kernel void k(void) {}", ())
    program = backend.load(compile_for(build, cpu, {}, lambda: backend))
    group = (cpu.limits["max_work_group_size"], 2)
    with pytest.raises(DeviceError, match=rf"up to {group[0]}\. .*reqd_work_group_size"):
        backend.launch(program, Call("k", group, group, ()), {})


def test_a_flush_is_twice_the_largest_cache_whatever_the_driver_says(listed, tmp_path, monkeypatch):
    instinct, geforce, small = listed([amd(), nvidia(0), amd(max_mem_alloc_size=256 * MIB, bus=3)])
    sizes = [flush.flush_bytes(device, 32 << 10) // MIB for device in (instinct, geforce, small)]
    assert sizes == [512, 256, 128]
    assert flush.flush_bytes(geforce, 200 * MIB) == 400 * MIB
    (tmp_path / "index3").mkdir()
    (tmp_path / "index3" / "size").write_text("98304K\n")
    monkeypatch.setattr(flush, "_HOST_CACHES", tmp_path)
    assert flush.flush_bytes(instinct._replace(type="CPU"), 256 << 10) == 192 * MIB
