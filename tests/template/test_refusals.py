"""Requests that can't be met end at once and name the cause, in folders of any name."""

from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database
from workbench.runtime.plan import Scope
from workbench.template.space import space_of

TILES = """
#pragma wb size n = 8, k = 1, s = 1
#pragma wb in x[n]
#pragma wb out y[k, n]
#pragma wb scratch t[s]
#pragma wb launch global = n
#pragma wb expect y = np.tile(2 * x, (k, 1))
#include "dé ux.h"
__kernel void tiles(long n, long k, __global const float *x, __global float *y, __global float *t) {
    for (long j = 0; j < k; j++) y[j * n + get_global_id(0)] = TWO * x[get_global_id(0)];
}
"""


def test_a_terabyte_is_refused_by_run_tune_and_a_shipped_kernel():
    (folder := Path("Données 100% (copie #2)")).mkdir()
    (folder / "dé ux.h").write_text("#define TWO 2")
    (folder / "les tuiles.cl").write_text(TILES)
    template, db = wb.load(folder / "les tuiles.cl"), folder / "bäse #1.sqlite"
    for size, buffer in (({"n": 2**38}, "x"), ({"k": 2**35}, "y")):
        with pytest.raises(wb.InputError, match=f"buffer {buffer} needs 1,099.5 GB"):
            template.at(**size).run()
        with pytest.raises(wb.InputError, match=f"buffer {buffer} needs 1,099.5 GB"):
            template.at(**size).tune(evals=1, db=db)
    assert "1,099,511," in template.at(s=2**38).run().message

    template.at().save({}, db=db)
    with Database(db) as database:
        kernel, x = (
            database.kernel("les tuiles", k=template.sizes["k"], s=template.sizes["s"]),
            np.ones(8, np.float32),
        )
        wide = np.broadcast_to(x[:1], 2**38)
        for buffer, given in {"x": {"x": wide}, "y": {"k": 2**35}, "t": {"s": 2**38}}.items():
            with pytest.raises(wb.InputError, match=f"buffer {buffer} needs 1,099.5 GB"):
                kernel(**{"x": x, **given})
        assert kernel(x=x).tolist() == [[2] * 8]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("tune WG = 512, 1,024", "1:29: Write '024' without"),
        ("tune WG = 1, 2, // small \\\n 4, 8", "1:28: This comment swallows"),
    ],
)
def test_a_list_that_would_be_misread_is_refused(line, reason):
    with pytest.raises(wb.TemplateError, match=reason):
        wb.parse(f"#pragma wb {line}")


def test_source_text_given_as_a_path_is_bad_input():
    with pytest.raises(wb.InputError, match="neither a file"):
        wb.load("int a; " * 99 + "/* */")


def test_a_long_chain_of_constants_is_worked_out_or_refused():
    def chain(length):
        lets = (f"#pragma wb let a{i + 2} = a{i} + a{i + 1}\n" for i in range(length))
        ends = f"#pragma wb let a0 = WG, a1 = 1\n#pragma wb require a{length} > 0\n"
        return wb.parse(f"#pragma wb tune WG = 1, 2\n{ends}{''.join(lets)}int a = WG + a{length};")

    scope = Scope(chain(60)._definition.plan)
    assert list(space_of(scope)) == [{"WG": 1}, {"WG": 2}]
    with pytest.raises(wb.TemplateError, match="defined in terms of each other"):
        chain(500).at().render()
