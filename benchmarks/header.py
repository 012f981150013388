"""Time lookups in an exported C header beside the runtime's, at sizes that neither has seen.

    python benchmarks/header.py [--winners 1000]

It needs `cc`. The cases are the built-in `gemv`, and one kernel with many winners.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from lookup import populate, tune

import workbench as wb
from workbench.runtime import Database

COUNT = 500
PROGRAM = """
#include <time.h>
#include "kernel.h"

int main(void) {
    const wb_device device = {NULL, NULL, NULL, TYPE, NULL, NULL};
    const clock_t start = clock();
    for (int i = 0; i < COUNT; ++i) {
        wb_selection s;
        if (wb_lookup(&s, KERNEL(), &device, ROWS "=%d, n=%d", 2001 + i, 3001 + i)) return 1;
        wb_release(&s);
    }
    printf("%g", (double)(clock() - start) / CLOCKS_PER_SEC);
    return 0;
}
"""


def compare(folder, name, kind, rows):
    wb.export(name, "header", folder / "kernel.h", db=folder / "db.sqlite")
    (folder / "main.c").write_text(PROGRAM)
    macros = f'-DTYPE="{kind}"', f"-DKERNEL=wb_kernel_{name}", f"-DCOUNT={COUNT}"
    macros += (f'-DROWS="{rows}"',)
    subprocess.run(["cc", "-O2", *macros, "main.c", "-o", "main", "-lm"], cwd=folder, check=True)
    in_c = float(subprocess.check_output(folder / "main"))
    with Database(folder / "db.sqlite") as database:
        start = time.process_time()
        for i in range(COUNT):
            database.lookup(name, f"type={kind}", **{rows: 2001 + i, "n": 3001 + i})
        in_python = time.process_time() - start
    print(f"{name}: {in_c / COUNT * 1e6:.0f} µs in C, {in_python / COUNT * 1e6:.0f} µs in Python")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--winners", type=int, default=1000)
    count = parser.parse_args().winners
    with tempfile.TemporaryDirectory() as folder:
        device = tune(path := Path(folder) / "db.sqlite", "bn")
        populate(path, "bn", count, "plain")
        compare(Path(folder), "gemv", "GPU", "m")
        compare(Path(folder), "fill", device.type, "b")


if __name__ == "__main__":
    main()
