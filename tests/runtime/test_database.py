"""The lookup and its fallback chain, over winners for devices that are not here."""

import sys

import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.runtime.devices import Device

A100 = Device("NVIDIA A100", "NVIDIA", "SM8.0", "GPU", "opencl")
MI300 = Device("Instinct MI300X", "AMD", "gfx942", "GPU", "opencl")
EPYC = Device("EPYC", "AMD", "", "CPU", "opencl")


def lookup(device="name=NVIDIA H100", **at):
    with Database() as database:
        found = database.lookup("k", device, **at)
    return found.config["WG"], found.device_match, found.size_match


@pytest.mark.parametrize(
    ("device", "wg", "match"),
    [
        ("name=nvidia h100,vendor=NVIDIA,architecture=SM9.0,type=GPU", 2, "device"),
        ("h100", 2, "device"),
        ("name=H200,vendor=NVIDIA Corporation,architecture=SM9.0,type=GPU", 2, "architecture"),
        ("name=T4,vendor=NVIDIA,architecture=SM7.5,type=GPU", 3, "vendor"),
        ("vendor=AMD,type=GPU", 4, "vendor"),
        ("vendor=AMD,type=CPU", 5, "vendor"),
        ("vendor=ARM,type=GPU", 4, "type"),
        ("vendor=Intel,type=CPU", 5, "type"),
        ("vendor=AMD,type=ACCELERATOR", 1, "default"),
    ],
)
def test_the_chain_goes_device_architecture_vendor_type_default(stock, device, wg, match):
    for winner in (2,), (3, A100), (4, MI300), (5, EPYC):
        stock(*winner)
    assert lookup(device, m=1024, n=1024) == (wg, match, "any" if match == "default" else "exact")


def test_an_answer_says_where_it_came_from(stock):
    stock(2)
    with Database() as database:
        text = str(database.lookup("k", "vendor=ARM,type=GPU", m=1000))
        assert "device match: type, size match: nearest; tuned on NVIDIA H100 at m=1024" in text
        assert "default, not tuned" in str(database.lookup("k", device="type=CPU"))


@pytest.mark.parametrize(
    ("at", "answer"),
    [
        ({"m": 256, "n": 256}, (2, "device", "exact")),
        ({"m": 500, "n": 256}, (2, "device", "nearest")),
        ({"m": 520, "n": 256}, (3, "device", "nearest")),
        ({"m": 32, "n": 2048}, (2, "device", "nearest")),
        ({"m": 31, "n": 256}, (1, "default", "any")),
        ({"m": 4096, "n": 16}, (1, "default", "any")),
        ({}, (3, "device", "any")),
    ],
)
def test_nearest_compares_each_size_on_a_log_scale_up_to_a_limit(stock, at, answer):
    stock(2, m=256, n=256)
    stock(3, m=1024, n=256)
    assert lookup(**at) == answer


def test_a_nearby_size_on_this_device_comes_before_the_exact_size_on_another(stock):
    stock(2, m=512)
    stock(3, A100, m=1024)
    assert lookup("h100", m=1024) == (2, "device", "nearest")
    assert lookup("h100", m=8192) == (3, "vendor", "nearest")


def test_a_winner_whose_constraint_fails_is_skipped(stock):
    stock(128, m=1024)
    stock(2, m=4096)
    assert [lookup(m=m)[0] for m in (1152, 1000)] == [128, 2]


@pytest.mark.parametrize("limits", [{"max_work_group_size": 64}, {"local_mem_size": 16384}])
def test_a_winner_beyond_the_devices_limits_is_skipped(stock, limits):
    stock(2, MI300)
    stock(256, local=32768)
    assert lookup(A100._replace(limits=limits), m=1024) == (2, "type", "exact")


def test_a_winner_that_failed_at_other_sizes_serves_its_own_only(stock):
    stock(2, nearby=False, default=False)
    assert lookup(m=1024) == (2, "device", "exact")
    with pytest.raises(NotFoundError, match="Tune it at these sizes"):
        lookup(m=1023)


def test_options_and_the_back_end_must_match(stock):
    stock(2, P=64)
    assert lookup(P=64)[0] == 2
    with pytest.raises(NotFoundError, match=r"never tuned with P=32\. Tuned options: P=64"):
        lookup()
    with pytest.raises(NotFoundError, match="none for the cuda driver"):
        lookup("type=GPU,backend=cuda", P=64)


@pytest.mark.parametrize(("edit", "served"), [("// a remark", 2), ("int edited;", 3)])
def test_only_the_current_source_answers(stock, edit, served):
    stock(2, m=1024)
    stock(3, m=4096, edit=edit)
    assert lookup(m=1024)[0] == served
    assert lookup(m=1000) == (served, "device", "nearest")


@pytest.mark.parametrize(
    ("device", "at", "reason"),
    [
        ("h100", {"nn": 1}, "Did you mean 'n'"),
        ("h100", {"WG": 1}, "is a knob"),
        ("h100", {"P": 16}, "32, 64"),
        ("h100", {"m": -1}, "must be a number"),
        ("h100", {"m": [1]}, "not a number"),
        ("voodoo", {}, "No device matches"),
        ("type=TPU", {}, "Unknown device type"),
        (1.5, {}, "not a device"),
    ],
)
def test_a_bad_request_is_refused(stock, device, at, reason):
    stock(2)
    with pytest.raises(InputError, match=reason):
        lookup(device, **at)


def test_a_lookup_imports_only_the_standard_library(stock, python):
    stock(2)
    code = """
import sys
before = set(sys.modules)
from workbench.runtime import Database
print(Database().lookup("k", "vendor=ARM,type=GPU", m=1000).config["WG"])
new = {name for name in sys.modules.keys() - before if not name.startswith("workbench.runtime")}
print(*(name for name in new if name.split(".")[0] not in sys.stdlib_module_names))
"""
    assert python("-c", code).split() == ["2", "workbench"]


def test_a_stored_device_is_found_by_name_where_no_driver_is_installed(stock, python):
    stock(2)
    code = """
import sys
sys.modules["pyopencl"] = sys.modules["numpy"] = None
from workbench.runtime import Database
print(Database().lookup("k", "H100").device_match)
"""
    assert python("-c", code) == "device\n"


def test_a_read_only_file_in_a_read_only_folder_is_read(stock, python, tmp_path):
    stock(2)
    code = """
import ctypes, os, pytest
if os.geteuid() == 0:  # root obeys permissions once it has given up its capabilities
    assert not ctypes.CDLL(None).capset((ctypes.c_int * 2)(0x20080522), (ctypes.c_int * 6)())
pytest.raises(PermissionError, open, "other", "w")

from workbench.runtime import Database, DatabaseError
from workbench.store import store, winners
print(Database().lookup("k", "type=GPU").config["WG"], len(winners.list_winners(store.Store())))
pytest.raises(DatabaseError, winners.pin, store.Store(), 1).match("writable")
"""
    (tmp_path / "db.sqlite").chmod(0o444)
    tmp_path.chmod(0o555)
    try:
        assert python("-c", code) == "2 1\n"
    finally:
        tmp_path.chmod(0o755)
    assert [path.name for path in tmp_path.iterdir()] == ["db.sqlite"]


def test_an_operator_says_how_to_get_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'kernel-workbench\[torch\]'"):
        Database().torch_op("gemv")


@pytest.mark.parametrize("method", ["lookup", "kernel"])
def test_a_template_in_place_of_its_name_is_refused(method):
    with Database() as database, pytest.raises(InputError, match=r"template\.name"):
        getattr(database, method)(wb.load("gemv"))
