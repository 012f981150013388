"""The layout viewer's cycles for a load from shared memory, beside the card's own count.

    python benchmarks/banks.py

Needs Node.js, which runs the viewer's model, and the extra `cuda`. The counts need an NVIDIA GPU
and Nsight Compute. One warp makes the loads that the viewer draws, at the same addresses.
"""

import json
import subprocess
from pathlib import Path

import workbench as wb
from workbench import matrix
from workbench.widgets.layouts import spec

HALF = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
TF32 = "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
INT8 = "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
#: The instruction, the operand, and the viewer's settings that differ from its example.
LAYOUTS = [
    (HALF, "A", {}),
    (HALF, "A", {"padding": 16}),
    (HALF, "A", {"period": 4}),
    (HALF, "A", {"period": 8}),
    (HALF, "B", {"padding": 32}),
    (HALF, "A", {"widest": 4}),
    (HALF, "B", {"widest": 4, "padding": 8}),
    (HALF, "B", {"widest": 4, "alongK": False}),
    (TF32, "A", {"widest": 4, "padding": 16}),
    (INT8, "A", {"widest": 4, "period": 2}),
]
MODEL = """
const [folder, spec, name, changes] = JSON.parse(require("fs").readFileSync(0));
Promise.all(["operand", "slab"].map((file) => import(`${folder}/${file}.js`))).then(([o, s]) => {
  const operand = new o.Operand(spec.operands.find((each) => each.name === name), {});
  const { storage } = new s.Slab(operand, spec, changes);
  console.log(JSON.stringify({ ...storage.cost(), description: storage.description }));
});
"""
KERNEL = """\
#pragma wb out y[32]
#pragma wb launch grid = 1, block = 32
{tables}
__global__ void loads(unsigned *y) {{
    __shared__ __align__(128) unsigned slab[4096];
    for (int i = threadIdx.x; i < 4096; i += 32) slab[i] = i;
    __syncthreads();
    unsigned sum = 0, r[4] = {{}}, start = __cvta_generic_to_shared(slab);
{loads}
    y[threadIdx.x] = sum;
}}"""
LOADS = (
    'for (auto &row : offsets{number}) {{ asm volatile("{load}" : "+r"(r[0]), "+r"(r[1]), '
    '"+r"(r[2]), "+r"(r[3]) : "r"(start + row[threadIdx.x])); sum += r[0] + r[1] + r[2] + r[3]; }}'
)
FIRST_LOAD_LINE = 9


def modelled(instruction, operand, changes):
    folder = Path(wb.__file__).with_name("widgets") / "static" / "layouts"
    asked = json.dumps(
        [folder.as_uri(), spec.describe(matrix.instruction(instruction), {}), operand, changes]
    )
    return json.loads(subprocess.check_output(["node", "-e", MODEL], input=asked, text=True))


def table_and_loads(number, size, loads):
    if size == "ldmatrix":  # each lane names one run of 16 bytes, and each eight a matrix
        count, rows = len(loads[0]), []
        for load in loads:
            runs = [sorted(word for lane in phase for word in lane["words"])[::4] for phase in load]
            rows.append([4 * word for words in runs for word in words] * (4 // count))
        name = f"ldmatrix.sync.aligned.m8n8.x{count}.shared.b16"
    else:
        lanes = (
            {lane["lane"]: lane["words"] for phase in load for lane in phase} for load in loads
        )
        rows = [[4 * words[lane][0] for lane in range(32)] for words in lanes]
        count = max(size // 4, 1)
        name = "ld.volatile.shared" + f".v{count}" * (count > 1) + f".u{8 * min(size, 4)}"
    registers = ", ".join(f"%{index}" for index in range(count))
    offsets = ", ".join("{" + ", ".join(map(str, row)) + "}" for row in rows)
    table = f"__device__ unsigned offsets{number}[][32] = {{{offsets}}};"
    return table, LOADS.format(number=number, load=f"{name} {{{registers}}}, [%4];")


def main():
    models = [modelled(*layout) for layout in LAYOUTS]
    parts = (table_and_loads(n, model["size"], model["loads"]) for n, model in enumerate(models))
    tables, loads = zip(*parts, strict=True)
    text = KERNEL.format(tables=" ".join(tables), loads="\n".join(loads))
    profile = wb.parse(text).at(device="cuda").profile()
    counts = {line.line: line.metrics.get("wavefronts") for line in profile.lines}
    if not counts.get(FIRST_LOAD_LINE):
        raise SystemExit(" ".join((profile.message, *profile.missing)))
    for line, (layout, model) in enumerate(zip(LAYOUTS, models, strict=True), FIRST_LOAD_LINE):
        print(
            f"{layout[0].split('.')[3]} {layout[1]}, {model['description']}, by {model['size']}: "
            f"{model['cycles']} cycles in the viewer, {counts[line]:.0f} on {profile.device}"
        )


if __name__ == "__main__":
    main()
