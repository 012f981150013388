import workbench as wb

SCALE = """
#pragma wb size n = 64
#pragma wb in x[n]
#pragma wb out y[n]
#pragma wb arg line = (2, 1)
#pragma wb launch global = n
#pragma wb expect y = 2 * x + 1
typedef struct { short slope; float offset; } Line;
__kernel void scale(Line line, __global const float *x, __global float *y) {
    y[get_global_id(0)] = line.slope * x[get_global_id(0)] + line.offset;
}
"""
SERVICE = """
import sys
sys.modules["workbench"] = None
sys.path.insert(0, "out")
import numpy as np, scale_kernels
scale = scale_kernels.kernel("scale")
print(set(scale(x=np.ones(64, "f"), line=(3, 4)).tolist()), scale.selection.tuned_device)
"""


def test_a_bundle_runs_on_the_back_end_that_was_tuned(problem, device, python):
    problem(SCALE).save({})
    wb.export("scale", "bundle", "out")
    assert python("-c", SERVICE) == f"{{7.0}} {device.name}\n"
