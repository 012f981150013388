"""What <workbench/scalar.h> adds, in each type."""

import pytest

import workbench as wb

TYPES = ["float", "double", "half", "complex64", "complex128"]
ARITHMETIC = f"""
#pragma wb option T = {", ".join(TYPES)}
#pragma wb arg alpha = 0.5 - 2j if COMPLEX else 0.5, beta = 3
#pragma wb in x[128, 4]
#pragma wb out squares[128, 4]
#pragma wb inout sums[2]
#pragma wb launch global = 128, local = 128
#pragma wb expect squares = x * x.conj() + x.real
#pragma wb expect sums = alpha * x[:, 0].reshape(2, 64).sum(1) + beta * sums
#include <workbench/scalar.h>
__kernel void arithmetic(const number alpha, const number beta, __global const element *x,
                         __global element *squares, __global element *sums) {{
    __local number spare[128];
    const int item = get_local_id(0);
    number v[4];
    num_load(4, v, x + 4 * item);
    const number total = num_sum(v[0], 64, spare);
    if (item % 64 == 0) num_update(sums + item / 64, alpha, total, beta);
    for (int i = 0; i < 4; ++i) v[i] = num_mad(v[i], num_conj(v[i]), num_real(v[i]));
    num_store(4, squares + 4 * item, v);
}}
"""


@pytest.mark.slow
@pytest.mark.parametrize("element", TYPES)
def test_numbers_are_loaded_multiplied_summed_and_stored(device, element):
    trial = wb.parse(ARITHMETIC).at(T=element, device=device).run()
    assert trial.ok, trial
    assert not trial.diagnostics
