"""Small files in each format, with made-up devices and times."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import workbench as wb
from workbench.runtime import Database

OLDEST = """
const Database::DatabaseEntry Database::XgemvSingle = {
  "Xgemv", Precision::kSingle, {
    { kDeviceTypeGPU, "AMD", {  // a } in a comment
        { "Pebble", { {"WGS1",256}, {"WPT1",2} } },
        { "default", { {"WGS1",128}, {"WPT1",1} } },
    } },
    { kDeviceTypeAll, "default", { { "default", { {"WGS1",64}, {"WPT1",1} } } } },
  }
};
"""
OLD = """
namespace clblast { namespace database {
const DatabaseEntry XgemvSingle = {
  "Xgemv", Precision::kSingle, {"WGS1", "WPT1"}, {
    { kDeviceTypeGPU, "AMD", { { "Pebble", { 16*16, 2 } }, { "default", { 128, 1 } }, } },
    { kDeviceTypeAll, "default", { { "default", { 64, 1 } } } },
  }
};
} }
"""
CURRENT = """
namespace clblast { namespace database {
const DatabaseEntry XgemvSingle = {
  "Xgemv", Precision::kSingle, {"WGS1", "WPT1"}, {
    { kDeviceTypeGPU, "AMD", {
        { "Vega", {
          { Name{"Pebble      "}, Params{ 256, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 } },
          { kDeviceNameDefault  , Params{ 32, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 } },
        } },
        { "gfx90a:xnack-", { { Name{"Pebble      "}, Params{ 96, 2, 0, 0 } } } },
        { "gfx1100", { { Name{"            "}, Params{ 8, 8, 0, 0 } } } },
        { "default", { { "default", { 128, 1 } } } },
    } },
    { kDeviceTypeCPU, "Intel", { { "default", {
        { Name{"A processor with a name that runs past fifty chara"}, Params{ 160, 1 } },
    } } } },
    { kDeviceTypeAll, "default", { { "default", { { kDeviceNameDefault, Params{ 64, 1 } } } } } },
  }
};
} }
"""
TIMES = {(32, 1): 3.0, (64, 2): 1.5, (128, 4): "CompilationFailedConfig", (256, 1): 2.0}


def tuner():
    results = [
        {"kernel": "Xgemv", "time": time, "parameters": {"PRECISION": 64, "WGS1": a, "WPT1": b}}
        for (a, b), time in TIMES.items()
        if isinstance(time, float)
    ]
    device = {"type": "GPU", "vendor": "NVIDIA", "architecture": "SM8.0", "name": "Card"}
    head = {"kernel_family": "xgemv", "precision": "64", "arg_m": "2048", "arg_n": "1024"}
    head |= {"arg_alpha": "2.00"} | {f"clblast_device_{k}": v for k, v in device.items()}
    return json.dumps(head | {"results": results}, indent=2)


def cache():
    head = {"device_name": "NVIDIA Card", "kernel_name": "fill", "problem_size": [4096, "n"]}
    head |= {"tune_params_keys": ["WG", "EACH"], "objective": "time", "cache": {}}
    lines = (
        json.dumps({f"{a},{b}": {"WG": a, "EACH": b, "time": time, "times": [1, 2]}})[1:-1]
        for (a, b), time in TIMES.items()
    )
    return json.dumps(head, indent="")[:-3] + "\n" + ",\n".join(lines) + "}\n}"


def t4():
    results = [
        {
            "configuration": {"WG": a, "EACH": b},
            "times": {"runtimes": []},
            "invalidity": "compile" if isinstance(time, str) else "correct",
            "correctness": 1,
            "measurements": [{"name": "time", "value": time, "unit": ""}],
        }
        for (a, b), time in TIMES.items()
    ]
    return json.dumps({"metadata": {"timeunit": "seconds"}, "results": results})


@pytest.fixture(scope="session")
def samples():
    headers = {"oldest": OLDEST, "old": OLD, "current": CURRENT}
    return headers | {"tuner": tuner(), "cache": cache(), "t4": t4()}


@pytest.fixture
def take():
    """Import this text, or these bytes, from a file whose name tells nothing."""

    def run(content, **settings):
        Path("sample").write_bytes(content.encode() if isinstance(content, str) else content)
        return wb.import_file("sample", **settings)

    return run


@pytest.fixture
def look():
    def run(name, device, **at):
        with Database() as database:
            return database.lookup(name, device, **at)

    return run


@pytest.fixture
def column():
    def run(sql):
        with closing(sqlite3.connect("db.sqlite")) as connection:
            return [row[0] for row in connection.execute(sql)]

    return run
