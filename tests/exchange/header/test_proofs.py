"""A device or driver that never checked a configuration proves it before the header launches it."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import workbench as wb
from workbench.runtime import DatabaseError
from workbench.runtime.discovery import find_device
from workbench.store import trials
from workbench.store.store import Store
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.slow

#: Each macro stands for a way in which a driver may miscompile it. `LENGTH` is part of the source.
FRAGILE = """
#pragma wb size n = 5000
#pragma wb tune WG = 16
#pragma wb let LENGTH = n
#pragma wb in x[n]
#pragma wb out y[n], half_sign[n]
#pragma wb scratch tile[WG]
#pragma wb launch global = cdiv(n, WG) * WG, local = WG
#pragma wb expect y = -2 * x
#pragma wb expect half_sign = np.where(x < 0, -1, 0)
#ifndef SCALE
#define SCALE -2
#endif
#ifndef MISSED
#define MISSED 0
#endif
#ifndef SIGN
#define SIGN -1
#endif
__kernel void fragile(__global const float *x, __global float *y, __global short *half_sign,
                      __local float *tile) {
    const int i = get_global_id(0), l = get_local_id(0);
    if (i >= LENGTH - MISSED) return;
    tile[l] = x[i];
    y[i] = SCALE * tile[l];
    half_sign[i] = x[i] < 0 ? SIGN : 0;
}
"""
OTHER_DRIVER = "UPDATE devices SET driver = 'older'"
OTHER_DEVICE = "UPDATE devices SET name = 'other'; UPDATE slots SET device_name = 'other'"


def edit(script, db="db.sqlite"):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


def coverage(value):
    return "; ".join(f"UPDATE {table} SET coverage = {value}" for table in ("winners", "variants"))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, server):
    """A database, and the device as a C program sees it, whose driver may not be Python's."""
    db, device = tmp_path_factory.mktemp("proofs") / "db.sqlite", find_device("opencl")
    wb.parse(FRAGILE).at(device=device).save({}, db=db)
    (seen,) = server("fragile", db)("")
    here = device._replace(name=seen.device.strip(), driver=seen.driver.strip())
    edit(f"UPDATE devices SET name = '{here.name}', driver = '{here.driver}'", db)
    edit(f"UPDATE slots SET device_name = '{here.name}'; PRAGMA wal_checkpoint(TRUNCATE)", db)
    return db, here


@pytest.fixture
def here(tuned):
    shutil.copy(tuned[0], "db.sqlite")
    return tuned[1]


@pytest.fixture
def miscompile(monkeypatch, cpu):
    return lambda macro: monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", f"-D{macro}")


def test_a_device_that_has_checked_it_runs_no_proof(here, server):
    (tuned_here,) = server("fragile")("")
    verified = f"json_array(json_array('opencl', '{here.name}', '{here.driver}'))"
    edit(f"{OTHER_DRIVER}; " + coverage(f"json_set(coverage, '$.devices', {verified})"))
    (verified_here,) = server("fragile")("")
    for answer in tuned_here, verified_here:
        assert (answer.y, answer.beside, answer.builds) == ([-2, -2], 0, 1)


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(("change", "language"), [(OTHER_DRIVER, "c"), (OTHER_DEVICE, "c++")])
def test_another_proves_it_once_on_a_queue_of_its_own(server, change, language):
    edit(change)
    found = server("fragile", language=language)("n=4999", "n=4999", "n=4000")
    assert [answer.y for answer in found] == [[-2, -2]] * 3
    assert [(answer.beside, answer.builds) for answer in found] == [(1, 2), (0, 0), (0, 1)]


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("macro", "output"), [("SCALE=-2.01f", "y"), ("MISSED=1", "[a-z_]+"), ("SIGN=1", "half_sign")]
)
def test_a_driver_that_miscompiles_it_is_refused(server, miscompile, python, macro, output):
    edit(OTHER_DRIVER)
    miscompile(macro)
    first, second = server("fragile")("", "")
    assert (first.status, first.beside, second.status, second.beside) == (1, 1, 1, 0)
    assert first.message == second.message
    assert re.search("'fragile' with WG=16: it failed its proof.*Tune it on this", first.message)
    at, index, name = re.search(
        rf"at (n=\d+), element (\d+) of ({output}) ", first.message
    ).groups()
    code = (
        "import numpy, workbench.runtime as r\n"
        "try: r.Database().kernel('fragile', 'opencl')(x=numpy.ones(5000, 'float32'))\n"
        "except r.NotFoundError as error: print(error)"
    )
    assert f"at {at}, {name}[{index}] was wrong" in python("-c", code)


@pytest.mark.usefixtures("here")
def test_a_winner_without_a_proof_is_refused_elsewhere_unless_it_is_of_format_1(server):
    edit(coverage("json_set(coverage, '$.proof', NULL)"))
    assert server("fragile")("")[0].y == [-2, -2]
    edit(OTHER_DRIVER)
    (refused,) = server("fragile")("")
    assert refused.status == 1
    assert re.search("no case to prove itself with.*workbench verify", refused.message)
    edit(coverage("NULL"))
    (served,) = server("fragile")("")
    assert (served.y, served.beside) == ([-2, -2], 0)


def test_what_a_study_on_this_device_found_counts_before_a_proof(here, server):
    edit(OTHER_DEVICE)
    store, definition = Store(), wb.parse(FRAGILE)._definition

    def served_after(status):
        subject = trials.TrialKey(definition, definition.plan.point({"n": 4000}), here, "cold", "")
        study = trials.begin_study(store, subject, "manual", 0, Timeouts())
        trials.add_trials(store, study, [wb.Trial({"WG": 16}, status, samples=(1.0,))], "final")
        return server("fragile")("n=4000", "n=4001")

    for answer in served_after("crashed"):
        assert answer.status == 1
        assert "a study on this device found it crashed at n=4000" in answer.message
    assert [answer.status for answer in served_after("ok")] == [0, 0]


def test_a_built_in_proves_each_setting_with_the_cases_that_ship(server, miscompile):
    serve = server("gemv")
    requests = "m=30, n=50", "m=30, n=50", "m=30, n=50, TRANS=yes"
    found = serve(*requests)
    assert [answer.y for answer in found] == [[50, 50], [50, 50], [30, 30]]
    assert [answer.beside > 0 for answer in found] == [True, False, True]
    miscompile("get_global_id=get_local_id")
    (refused,) = serve(requests[0])
    assert refused.status == 1
    assert "it failed its proof: at m=268, n=300" in refused.message


@pytest.mark.usefixtures("here")
def test_each_proof_is_in_a_header_once(header, build, tmp_path):
    for name in "twin", "fragile":
        wb.parse(FRAGILE, name=name).at(n=5001, device="opencl").save({})
    with closing(sqlite3.connect("db.sqlite")) as connection:
        used = "SELECT json_extract(coverage, '$.proof') FROM winners"
        digests = [digest for (digest,) in connection.execute(used)]
    text = header("all.h")
    assert text.count("static const wbi_proof ") == len(set(digests)) < len(digests)
    header("twin.h", "twin")
    header("fragile.h", "fragile")
    source = '#include "twin.h"\n#include "fragile.h"\n#include "all.h"\nint main(void) {}\n'
    (tmp_path / "both.c").write_text(source)
    assert build(tmp_path, tmp_path / "both.c")() == []


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("data", ["'{'", "'{}'", "json_set(data, '$.samples[0][4]', 'AAAA')"])
def test_a_damaged_proof_stops_the_export(header, data):
    edit(f"UPDATE proofs SET data = {data}")
    with pytest.raises(DatabaseError, match="a proof is damaged"):
        header("fragile.h", "fragile")
